#pragma once

// Lets one header serve both the C++ compiler and nvcc.

/// Marks a function that is compiled for the host and for GPUs from the same source.
#ifdef __CUDACC__
#define PASSL_HOST_DEVICE __host__ __device__
#else
#define PASSL_HOST_DEVICE
#endif
