// Vectors of floats: loops over rows, exponentials and activations.
#if defined(INGOT_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_MATH_INL_H
#undef INGOT_MATH_INL_H
#else
#define INGOT_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "ops/cpu/simd/routines.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Integers = hn::Vec<hn::ScalableTag<int32_t>>;
inline constexpr hn::ScalableTag<float> kF32;
inline constexpr hn::ScalableTag<int32_t> kI32;
inline constexpr hn::ScalableTag<int16_t> kI16;
inline constexpr hn::ScalableTag<int8_t> kI8;
inline constexpr hn::ScalableTag<uint8_t> kU8;
inline constexpr int64_t kLanes = hn::MaxLanes(kF32);
inline constexpr float kLog2E = std::numbers::log2e_v<float>;

HWY_INLINE Floats splat(float value) { return hn::Set(kF32, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kF32, from); }
HWY_INLINE void store(Floats value, float* to) { hn::StoreU(value, kF32, to); }
HWY_INLINE Floats from_integer_bits(Floats bits) {
  return hn::ConvertTo(kF32, hn::BitCast(kI32, bits));
}

// Zeros past the row's end.
HWY_INLINE Floats load_padded(const float* row, int64_t at, int64_t count) {
  if (at + kLanes <= count) return load(row + at);
  return at < count ? hn::LoadN(kF32, row + at, count - at) : hn::Zero(kF32);
}

// The lanes of a row that one step of `for_each_vector` covers: all, or the first few.
struct Whole {
  int64_t at;
  HWY_INLINE Floats read(const float* row) const { return load(row + at); }
  HWY_INLINE Floats keep(Floats value, float /*otherwise*/) const { return value; }
  HWY_INLINE void write(Floats value, float* row) const { store(value, row + at); }
};
struct Tail {
  int64_t at;
  size_t count;
  HWY_INLINE Floats read(const float* row) const { return hn::LoadN(kF32, row + at, count); }
  HWY_INLINE Floats keep(Floats value, float otherwise) const {
    return hn::IfThenElse(hn::FirstN(kF32, count), value, splat(otherwise));
  }
  HWY_INLINE void write(Floats value, float* row) const {
    hn::StoreN(value, kF32, row + at, count);
  }
};

#undef INGOT_LAMBDA
#define INGOT_LAMBDA HWY_ATTR __attribute__((always_inline))

template <class Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) visit(Whole{at});
  if (at < count) visit(Tail{at, static_cast<size_t>(count - at)});
}

// Calls `visit(at, first, second)` on a row's vectors, two at a time. Zeros pad the last two.
template <class Visit>
HWY_INLINE void for_each_pair(const float* row, int64_t count, const Visit& visit) {
  int64_t at = 0;
  for (; at + 2 * kLanes <= count; at += 2 * kLanes)
    visit(at, load(row + at), load(row + at + kLanes));
  if (at < count) visit(at, load_padded(row, at, count), load_padded(row, at + kLanes, count));
}

// Folds a row into one vector with `add(total, part)`, in four chains to hide its latency.
template <class Add, class Merge>
HWY_INLINE Floats fold(int64_t count, float identity, const Add& add, const Merge& merge) {
  Floats a = splat(identity);
  Floats b = a;
  Floats c = a;
  Floats d = a;
  int64_t at = 0;
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
    a = add(a, Whole{at});
    b = add(b, Whole{at + kLanes});
    c = add(c, Whole{at + 2 * kLanes});
    d = add(d, Whole{at + 3 * kLanes});
  }
  for (; at + kLanes <= count; at += kLanes) a = add(a, Whole{at});
  if (at < count) b = add(b, Tail{at, static_cast<size_t>(count - at)});
  return merge(merge(a, b), merge(c, d));
}

template <class Term>
HWY_INLINE float sum_of(int64_t count, const Term& term) {
  const auto add = [&](Floats sum, auto part)
                       INGOT_LAMBDA { return sum + part.keep(term(part), 0); };
  return hn::ReduceSum(kF32,
                       fold(count, 0, add, [](Floats a, Floats b) INGOT_LAMBDA { return a + b; }));
}

// Unspecified where a term is NaN.
template <class Term>
HWY_INLINE float largest_of(int64_t count, const Term& term) {
  const auto larger = [](Floats a, Floats b) INGOT_LAMBDA { return hn::Max(a, b); };
  const auto add = [&](Floats largest, auto part)
                       INGOT_LAMBDA { return larger(largest, part.keep(term(part), -INFINITY)); };
  return hn::ReduceMax(kF32, fold(count, -INFINITY, add, larger));
}

// Reduces each of several vectors to one number, in fewer steps than one at a time. The order is
// the same for every vector. Writes whole vectors of results.
template <size_t kCount, int kWidth = kLanes, class Merge>
HWY_INLINE void reduce_each(const Floats (&x)[kCount], const Merge& merge, float* results) {
  if constexpr (kWidth == 1) {
    for (size_t i = 0; i < kCount; ++i) store(x[i], results + i * kLanes);
  } else {
    Floats halved[(kCount + 1) / 2];
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; i += 2) {
      const Floats next = x[std::min(i + 1, kCount - 1)];
      halved[i / 2] = merge(hn::ConcatEven(kF32, next, x[i]), hn::ConcatOdd(kF32, next, x[i]));
    }
    reduce_each<(kCount + 1) / 2, kWidth / 2>(halved, merge, results);
  }
}

// One vector for each of a few rows, to be reduced together.
template <size_t kCount>
struct RowVectors {
  using Results = std::array<float, round_up(kCount, kLanes)>;

  HWY_INLINE RowVectors() {
#pragma GCC unroll 16
    for (Floats& vector : of_row) vector = hn::Zero(kF32);
  }
  HWY_INLINE Results sums() const {
    Results results;
    reduce_each(of_row, [](Floats a, Floats b) INGOT_LAMBDA { return a + b; }, results.data());
    return results;
  }
  HWY_INLINE Results maxima() const {
    Results results;
    reduce_each(
        of_row, [](Floats a, Floats b) INGOT_LAMBDA { return hn::Max(a, b); }, results.data());
    return results;
  }

  Floats of_row[kCount];
};

// A dot product, but for the sum over its lanes.
HWY_INLINE Floats lane_products(const float* a, const float* b, int64_t count) {
  Floats sum = hn::Zero(kF32);
  for_each_vector(
      count, [&](auto part) INGOT_LAMBDA { sum = hn::MulAdd(part.read(a), part.read(b), sum); });
  return sum;
}

// The lanes of the vector at `at` that lie in an interval.
HWY_INLINE auto lanes_within(Interval interval, int64_t at) {
  const auto before = [&](int64_t end) INGOT_LAMBDA {
    return hn::FirstN(kF32, std::clamp<int64_t>(end - at, 0, kLanes));
  };
  return hn::AndNot(before(interval.begin), before(interval.end));
}

// Starts to fetch a short run of floats, which the processor cannot foresee.
HWY_INLINE void fetch(const float* from, int64_t count) {
#pragma GCC unroll 4
  for (int64_t at = 0; at < count; at += kLineWords) __builtin_prefetch(from + at);
}

// A NaN stays one.
HWY_INLINE Floats at_least(Floats x, float floor) {
#if HWY_ARCH_X86
  return hn::Max(splat(floor), x);
#else
  return hn::IfThenElse(hn::Lt(x, splat(floor)), splat(floor), x);
#endif
}

template <class... Higher>
HWY_INLINE Floats polynomial(Floats x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

// The error of an exponential: 2e-7 of its size, or where rounding to integers loses more, 1e-4.
enum class Accuracy { full, rough };

// 2^x for x below 127. Exactly 1 at 0, and exactly 0 below -126.5.
template <Accuracy kAccuracy = Accuracy::full>
HWY_INLINE Floats power_of_two(Floats x) {
  // Adding this rounds x, and leaves its biased exponent in the lowest bits.
  const Floats shifter = splat(0x1.8p23F + 127);
  x = at_least(x, -127);
  const Floats shifted = x + shifter;
  const Floats fraction = x - (shifted - shifter);
  const Floats whole = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, shifted)));
  if constexpr (kAccuracy == Accuracy::rough) {
    return whole * polynomial(fraction, 1, 0.693282961F, 0.242211461F, 0.0550091276F);
  }
  return whole * polynomial(fraction, 1, 0.693146978F, 0.24022242F, 0.0555073376F, 0.00967151801F,
                            0.00132647426F);
}

// e^x for x that is not positive.
template <Accuracy kAccuracy = Accuracy::full>
HWY_INLINE Floats decay(Floats x) {
  return power_of_two<kAccuracy>(x * splat(kLog2E));
}

// 1 / (1 + 2^-x)
template <Accuracy kAccuracy = Accuracy::full>
HWY_INLINE Floats logistic_base_two(Floats x) {
  const Floats small = power_of_two<kAccuracy>(hn::Neg(hn::Abs(x)));
  return hn::IfNegativeThenElse(x, small, splat(1)) / (splat(1) + small);
}

template <Activation kActivation, Accuracy kAccuracy = Accuracy::full>
HWY_INLINE Floats activated(Floats x) {
  if constexpr (kActivation == Activation::gelu_erf) {
    // relu(x) - t Q(t) at t = |x|, where Q is the normal distribution's tail. The polynomial is a
    // minimax fit of log2 Q, which leaves an error of 1.3e-7, or of 1e-4.
    const Floats t = hn::Min(hn::Abs(x), splat(6));
    const Floats exponent = kAccuracy == Accuracy::rough
                                ? polynomial(t, -1, -1.14333254F, -0.484835557F, -0.0287245982F)
                                : polynomial(t, -1, -1.15112768F, -0.459001826F, -0.0531052181F,
                                             0.00788567719F, -0.000711013051F, 2.65735254e-05F);
    return hn::NegMulAdd(t, power_of_two<kAccuracy>(exponent), at_least(x, 0));
  } else if constexpr (kActivation == Activation::gelu_tanh) {
    constexpr float kSlope = 2 * 0.797884561F * kLog2E;
    return x * logistic_base_two<kAccuracy>(x * polynomial(x * x, kSlope, kSlope * 0.044715F));
  } else if constexpr (kActivation == Activation::silu) {
    return x * logistic_base_two<kAccuracy>(x * splat(kLog2E));
  } else if constexpr (kActivation == Activation::relu) {
    return at_least(x, 0);
  } else {
    return x;
  }
}

// Calls `work` with the activation as a compile-time constant.
template <class Work>
HWY_INLINE void with_activation(Activation activation, const Work& work) {
  using enum Activation;
  switch (activation) {
    case gelu_erf:
      return work(std::integral_constant<Activation, gelu_erf>{});
    case gelu_tanh:
      return work(std::integral_constant<Activation, gelu_tanh>{});
    case silu:
      return work(std::integral_constant<Activation, silu>{});
    case relu:
      return work(std::integral_constant<Activation, relu>{});
    case none:
      return work(std::integral_constant<Activation, none>{});
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
