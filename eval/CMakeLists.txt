find_package(Eigen3 REQUIRED NO_MODULE)
passl_module(eval USES core models weights HIDES $<BUILD_INTERFACE:Eigen3::Eigen> passl::hnswlib
  Threads::Threads)
target_compile_options(passl_eval PRIVATE -fopenmp-simd)
