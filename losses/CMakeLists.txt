passl_module(losses USES core)
