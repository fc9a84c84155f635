find_package(Eigen3 REQUIRED NO_MODULE)
passl_module(eval USES core models weights HIDES $<BUILD_INTERFACE:Eigen3::Eigen>)
target_compile_options(passl_eval PRIVATE -fopenmp-simd)
