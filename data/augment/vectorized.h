#pragma once

/// PASSL_VECTORIZED compiles a function for AVX2 as well as for the baseline, and the version is
/// chosen when the program starts. This module is built without fused multiply-adds, so both
/// versions give the same bits.
#if defined(__x86_64__) && !defined(__clang__)
#define PASSL_VECTORIZED [[gnu::flatten, gnu::target_clones("avx2", "default")]]
#else
#define PASSL_VECTORIZED
#endif
