passl_module(models COLD USES core losses)
