passl_module(models USES core losses)
