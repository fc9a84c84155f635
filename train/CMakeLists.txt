passl_module(train USES core models weights HIDES Threads::Threads)
