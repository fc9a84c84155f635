#pragma once

/// Compiles a function for AVX2 as well as the baseline, and chooses when the program starts. This
/// room never fuses a multiply and an add, so both give the same bits.
#if defined(__x86_64__) && !defined(__clang__)
#define PASSL_VECTORIZED [[gnu::flatten, gnu::target_clones("avx2", "default")]]
#else
#define PASSL_VECTORIZED
#endif
