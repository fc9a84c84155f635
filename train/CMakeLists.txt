passl_module(train COLD USES core models weights HIDES Threads::Threads)
