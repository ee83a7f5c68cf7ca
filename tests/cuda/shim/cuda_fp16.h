// Stands in for CUDA's header of f16 types.
#pragma once

#include <cuda_runtime.h>

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
struct __half {
  uint16_t bits;
};
struct alignas(4) __half2 {
  __half x, y;
};

inline float __half2float(__half x) { return shim::widen(x.bits); }
inline __half __float2half_rn(float x) { return {shim::narrow(x)}; }
inline __half2 __floats2half2_rn(float x, float y) {
  return {__float2half_rn(x), __float2half_rn(y)};
}
inline float2 __half22float2(__half2 pair) { return {__half2float(pair.x), __half2float(pair.y)}; }
// NOLINTEND(bugprone-reserved-identifier)
