passl_module(losses COLD USES core)
