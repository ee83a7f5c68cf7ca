// Loads and stores elements whose type is known only at run time.
#pragma once

#include <cuda_fp16.h>

#include <cstring>

#include "ops/cuda/kernels/launch.cuh"

namespace ingot::cuda {

// Wide is float or int64_t. The planner admits no types but these.
template <class Wide>
__device__ Wide load(const void* data, DType type, int64_t at) {
  // clang-format off
  switch (type) {
    case DType::f32: return static_cast<Wide>(static_cast<const float*>(data)[at]);
    case DType::f16: return static_cast<Wide>(__half2float(static_cast<const __half*>(data)[at]));
    case DType::i64: return static_cast<Wide>(static_cast<const int64_t*>(data)[at]);
    case DType::i32: return static_cast<Wide>(static_cast<const int32_t*>(data)[at]);
    case DType::i16: return static_cast<Wide>(static_cast<const int16_t*>(data)[at]);
    case DType::i8: return static_cast<Wide>(static_cast<const int8_t*>(data)[at]);
    case DType::boolean: return static_cast<const uint8_t*>(data)[at] != 0;
    default: return static_cast<Wide>(static_cast<const uint8_t*>(data)[at]);
  }
  // clang-format on
}

// As Tensor::set converts.
template <class Wide>
__device__ int64_t to_integer(Wide value) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (std::isnan(value)) return 0;
    if (fabsf(value) >= 0x1p63F) return value > 0 ? INT64_MAX : INT64_MIN;
  }
  return static_cast<int64_t>(value);
}

template <class Wide>
__device__ void store(void* data, DType type, int64_t at, Wide value) {
  const auto real = static_cast<float>(value);
  // clang-format off
  switch (type) {
    case DType::f32: static_cast<float*>(data)[at] = real; break;
    case DType::f16: static_cast<__half*>(data)[at] = __float2half_rn(real); break;
    case DType::boolean: static_cast<uint8_t*>(data)[at] = value != 0; break;
    case DType::i64: static_cast<int64_t*>(data)[at] = to_integer(value); break;
    case DType::i32: static_cast<int32_t*>(data)[at] = to_integer(value); break;
    case DType::i16: static_cast<int16_t*>(data)[at] = to_integer(value); break;
    default: static_cast<uint8_t*>(data)[at] = to_integer(value); break;
  }
  // clang-format on
}

__device__ inline uint32_t pack_halves(float low, float high) {
  const __half2 pair = __floats2half2_rn(low, high);
  uint32_t bits;
  memcpy(&bits, &pair, sizeof bits);
  return bits;
}

__device__ inline float2 unpack_halves(uint32_t bits) {
  __half2 pair;
  memcpy(static_cast<void*>(&pair), &bits, sizeof bits);
  return __half22float2(pair);
}

// Consecutive elements of f32 or f16 memory, held as f32.
struct Chunk {
  float at[kChunk];

  __device__ void operator+=(const Chunk& other) {
#pragma unroll
    for (int i = 0; i < kChunk; ++i) at[i] += other.at[i];
  }
};

__device__ inline Chunk unpack_chunk(const uint4& bits) {
  const float2 a = unpack_halves(bits.x), b = unpack_halves(bits.y);
  const float2 c = unpack_halves(bits.z), d = unpack_halves(bits.w);
  return {{a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
}

// How much of a chunk exists.
struct Reach {
  int count;     // the elements from here to the row's end: any number
  bool aligned;  // the chunk is whole or absent, and starts at a multiple of kChunk
};

inline constexpr Reach kWhole{kChunk, true};

// Elements beyond the reach are zero.
__device__ inline Chunk load_chunk(const void* data, DType type, int64_t at, Reach reach) {
  Chunk chunk{};
  const float* singles = static_cast<const float*>(data);
  const __half* halves = static_cast<const __half*>(data);
  if (!reach.aligned) {
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      if (i >= reach.count) continue;
      chunk.at[i] = type == DType::f16 ? __half2float(halves[at + i]) : singles[at + i];
    }
  } else if (reach.count > 0 && type == DType::f16) {
    chunk = unpack_chunk(*reinterpret_cast<const uint4*>(halves + at));
  } else if (reach.count > 0) {
    const float4 low = *reinterpret_cast<const float4*>(singles + at);
    const float4 high = *reinterpret_cast<const float4*>(singles + at + 4);
    chunk = {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
  }
  return chunk;
}

__device__ inline void store_real(void* data, DType type, int64_t at, float value) {
  if (type == DType::f16) {
    static_cast<__half*>(data)[at] = __float2half_rn(value);
  } else {
    static_cast<float*>(data)[at] = value;
  }
}

__device__ inline void store_chunk(void* data, DType type, int64_t at, Reach reach,
                                   const Chunk& chunk) {
  const float (&x)[kChunk] = chunk.at;
  if (!reach.aligned) {
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      if (i < reach.count) store_real(data, type, at + i, x[i]);
    }
  } else if (reach.count > 0 && type == DType::f16) {
    *reinterpret_cast<uint4*>(static_cast<__half*>(data) + at) = {
        pack_halves(x[0], x[1]), pack_halves(x[2], x[3]), pack_halves(x[4], x[5]),
        pack_halves(x[6], x[7])};
  } else if (reach.count > 0) {
    auto* to = reinterpret_cast<float4*>(static_cast<float*>(data) + at);
    to[0] = {x[0], x[1], x[2], x[3]};
    to[1] = {x[4], x[5], x[6], x[7]};
  }
}

// Over each aligned group of `lanes` lanes, a power of two. The whole warp must call these.
__device__ inline float sum_of_lanes(float value, int lanes = kWarp) {
  for (int step = lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

__device__ inline float max_of_lanes(float value, int lanes = kWarp) {
  for (int step = lanes / 2; step > 0; step /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

struct Quotient {
  int64_t whole, rest;
};

// Of numbers that are not negative. A GPU divides 32-bit numbers several times as fast.
__device__ inline Quotient divide(int64_t a, int64_t b) {
  const bool small = (a | b) >> 32 == 0;
  const int64_t whole = small ? static_cast<uint32_t>(a) / static_cast<uint32_t>(b) : a / b;
  return {whole, a - whole * b};
}

}  // namespace ingot::cuda
