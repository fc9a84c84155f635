passl_module(eval USES core models weights)
target_compile_options(passl_eval PRIVATE -fopenmp-simd)
