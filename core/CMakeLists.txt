passl_module(core)
target_link_libraries(passl_core PUBLIC fmt::fmt PRIVATE passl::utf8proc)
if(fmt_VERSION VERSION_GREATER_EQUAL 12) # whose fmt/core.h otherwise lacks fmt::format
  target_compile_definitions(passl_core PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
# Random draws must not depend on whether the processor fuses a multiply and an add.
target_compile_options(passl_core PRIVATE -ffp-contract=off)
