// Rounds rows of floats to narrow integers.
#if defined(INGOT_ENCODE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ENCODE_INL_H
#undef INGOT_ENCODE_INL_H
#else
#define INGOT_ENCODE_INL_H
#endif

#include <algorithm>

#include "ops/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

HWY_INLINE float largest_magnitude(const float* row, int64_t count) {
  return largest_of(count, [&](auto part) INGOT_LAMBDA { return hn::Abs(part.read(row)); });
}

HWY_INLINE Integers rounded(Floats x) {
#if HWY_ARCH_X86
  return hn::NearestIntInRange(kI32, x);  // spares three instructions that guard against overflow
#else
  return hn::NearestInt(x);
#endif
}

HWY_INLINE Floats to_i16_words(Floats low, Floats high) {
  return hn::BitCast(kF32, hn::OrderedDemote2To(kI16, rounded(low), rounded(high)));
}

// Below this, a row counts as zeros, since the inverse of its scale would overflow.
inline constexpr float kSmallestMagnitude = 1e-30F;

inline float encode_i16(const float* row, int64_t count, Word* words) {
  // By Cauchy-Schwarz, rows whose norms are under 2^15.5 cannot overflow an i32.
  // Rounding adds at most half of sqrt(count) to a norm.
  const float largest_norm = 46300 - 0.5F * std::sqrt(static_cast<float>(count));
  const float largest = std::max(largest_magnitude(row, count), kSmallestMagnitude);
  const Floats unit = splat(1 / largest);
  const float norm = std::sqrt(sum_of(count, [&](auto part) INGOT_LAMBDA {
    const Floats x = part.read(row) * unit;
    return x * x;
  }));
  // The order of max's operands passes a NaN on to the scale.
  const float scale = largest * std::max(norm / largest_norm, 1.0F / 32767);
  const Floats factor = splat(1 / scale);
  for (int64_t at = 0; at < round_up(count, 2 * kLineWords); at += 2 * kLanes) {
    store(to_i16_words(load_padded(row, at, count) * factor,
                       load_padded(row, at + kLanes, count) * factor),
          words + at / 2);
  }
  return scale;
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
