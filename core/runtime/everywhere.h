#pragma once

/// Marks a function that is compiled for the host and for GPUs from the same source.
#ifdef __CUDACC__
#define PASSL_EVERYWHERE __host__ __device__
#else
#define PASSL_EVERYWHERE
#endif
