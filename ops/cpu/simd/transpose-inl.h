// Transposes matrices of words.
#if defined(INGOT_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_TRANSPOSE_INL_H
#undef INGOT_TRANSPOSE_INL_H
#else
#define INGOT_TRANSPOSE_INL_H
#endif

#include <cstring>

#include "ops/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// Interleaving the two halves of a square's rows, as often as its size has bits, transposes it.
HWY_INLINE void transpose_square(const std::byte* from, int64_t from_stride, int64_t columns,
                                 Word* to, int64_t to_stride) {
  Floats x[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    const auto* row = reinterpret_cast<const uint8_t*>(from + i * from_stride);
    x[i] = hn::BitCast(kF32, columns == kLanes ? hn::LoadU(kU8, row)
                                               : hn::LoadN(kU8, row, columns * sizeof(Word)));
  }
#pragma GCC unroll 4
  for (int size = 1; size < kLanes; size *= 2) {
    Floats y[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      y[2 * i] = hn::InterleaveWholeLower(kF32, x[i], x[i + kLanes / 2]);
      y[2 * i + 1] = hn::InterleaveWholeUpper(kF32, x[i], x[i + kLanes / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) x[i] = y[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    if (i < columns) store(x[i], to + i * to_stride);
  }
}

inline void transpose(const void* from, int64_t rows, int64_t columns, int64_t from_stride,
                      Word* to, int64_t to_stride) {
  constexpr int64_t kSize = sizeof(Word);
  const auto source = [&](int64_t row, int64_t column) INGOT_LAMBDA {
    return static_cast<const std::byte*>(from) + (row * from_stride + column) * kSize;
  };
  const int64_t whole_rows = rows / kLanes * kLanes;
  const int64_t whole_columns = columns / kLanes * kLanes;
  for (int64_t row = 0; row < whole_rows; row += kLanes) {
    const auto square = [&](int64_t column, int64_t count) INGOT_LAMBDA {
      transpose_square(source(row, column), from_stride * kSize, count,
                       to + column * to_stride + row, to_stride);
    };
    for (int64_t column = 0; column < whole_columns; column += kLanes) square(column, kLanes);
    if (whole_columns < columns) square(whole_columns, columns - whole_columns);
  }
  for (int64_t row = whole_rows; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(to + column * to_stride + row, source(row, column), kSize);
    }
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
