// Routines on one row of floats: normalisation, softmax, reductions and arithmetic.
#if defined(INGOT_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ROWS_INL_H
#undef INGOT_ROWS_INL_H
#else
#define INGOT_ROWS_INL_H
#endif

#include "ops/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// A few rows at a time, so that one's reductions overlap another's. `result` may be `x`.
inline void normalise(const Normalisation& how, const float* x, float* result, int64_t rows) {
  constexpr int64_t kGroup = 4;
  const auto [width, epsilon, centred, gamma, beta] = how;
  for (int64_t count = 0; rows > 0; rows -= count, x += count * width, result += count * width) {
    count = std::min(rows, kGroup);
    // Measuring from the first value keeps a row that is far from zero accurate.
    std::array<float, kGroup> origins{};
    std::array<float, kGroup> means{};
    std::array<float, kGroup> factors{};
    for (int64_t i = 0; centred && i < count; ++i) {
      const float* row = x + i * width;
      const Floats origin = splat(origins[i] = row[0]);
      means[i] =
          sum_of(width, [&](auto part) INGOT_LAMBDA { return part.read(row) - origin; }) / width;
    }
    const auto deviations = [&](int64_t i) INGOT_LAMBDA {
      return [row = x + i * width, origin = splat(origins[i]), mean = splat(means[i])](auto part)
                 INGOT_LAMBDA { return part.read(row) - origin - mean; };
    };
    for (int64_t i = 0; i < count; ++i) {
      const auto deviation = deviations(i);
      const float squares =
          sum_of(width, [&](auto part) INGOT_LAMBDA { return deviation(part) * deviation(part); });
      factors[i] = 1 / std::sqrt(squares / width + epsilon);
    }
    for (int64_t i = 0; i < count; ++i) {
      const auto deviation = deviations(i);
      const Floats factor = splat(factors[i]);
      float* const to = result + i * width;
      for_each_vector(width, [&](auto part) INGOT_LAMBDA {
        Floats y = deviation(part) * factor;
        if (gamma) y = y * part.read(gamma);
        if (beta) y = y + part.read(beta);
        part.write(y, to);
      });
    }
  }
}

inline void activate_row(Activation activation, const float* x, float* result, int64_t count) {
  with_activation(activation, [&](auto kind) INGOT_LAMBDA {
    for_each_vector(count, [&](auto part) INGOT_LAMBDA {
      part.write(activated<decltype(kind)::value>(part.read(x)), result);
    });
  });
}

inline void rotate_halves(const float* x, const float* cos, const float* sin, float* result,
                          int64_t half) {
  for_each_vector(half, [&](auto part) INGOT_LAMBDA {
    const Floats a = part.read(x);
    const Floats b = part.read(x + half);
    part.write(hn::NegMulAdd(b, part.read(sin), a * part.read(cos)), result);
    part.write(hn::MulAdd(a, part.read(sin + half), b * part.read(cos + half)), result + half);
  });
}

inline void rotate_pairs(const float* x, const float* cos, const float* sin, float* result,
                         int64_t pairs) {
  for_each_vector(2 * pairs, [&](auto part) INGOT_LAMBDA {
    const Floats straight = part.read(x);
    const Floats swapped = hn::Reverse2(kF32, straight);
    const Floats turned = hn::OddEven(swapped, hn::Neg(swapped));
    part.write(hn::MulAdd(turned, part.read(sin), straight * part.read(cos)), result);
  });
}

inline float sum_row(const float* x, int64_t count) {
  return sum_of(count, [&](auto part) INGOT_LAMBDA { return part.read(x); });
}

inline float largest_in_row(const float* x, int64_t count) {
  return largest_of(count, [&](auto part) INGOT_LAMBDA { return part.read(x); });
}

inline void softmax_row(const float* x, float* result, int64_t count, bool logarithm) {
  const Floats largest = splat(largest_in_row(x, count));
  for_each_vector(
      count, [&](auto part) INGOT_LAMBDA { part.write(decay(part.read(x) - largest), result); });
  const float total = sum_row(result, count);
  const Floats norm = splat(logarithm ? std::log(total) : 1 / total);
  for_each_vector(count, [&](auto part) INGOT_LAMBDA {
    part.write(logarithm ? part.read(x) - largest - norm : part.read(result) * norm, result);
  });
}

inline int64_t arg_max_row(const float* x, int64_t count) {
  if (std::isnan(x[0])) return 0;
  const Floats largest = splat(largest_of(count, [&](auto part) INGOT_LAMBDA {
    const Floats values = part.read(x);
    return hn::IfThenElse(hn::IsNaN(values), splat(-INFINITY), values);
  }));
  for (int64_t at = 0;; at += kLanes) {
    const intptr_t lane = hn::FindFirstTrue(kF32, hn::Eq(load_padded(x, at, count), largest));
    if (lane >= 0) return at + lane;
  }
}

template <Function kFunction>
HWY_INLINE Floats applied(Floats a, Floats b) {
  using enum Function;
  if constexpr (kFunction == add) return a + b;
  if constexpr (kFunction == subtract) return a - b;
  if constexpr (kFunction == multiply) return a * b;
  if constexpr (kFunction == divide) return a / b;
  if constexpr (kFunction == min) return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::Lt(a, b)), a, b);
  if constexpr (kFunction == max) return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::Gt(a, b)), a, b);
  if constexpr (kFunction == negate) return hn::Neg(a);
  if constexpr (kFunction == abs) return hn::Abs(a);
  if constexpr (kFunction == sqrt) return hn::Sqrt(a);
  if constexpr (kFunction == sigmoid) return logistic_base_two(a * splat(kLog2E));
}

template <Function kFunction>
void map_floats(const float* a, int64_t a_step, const float* b, int64_t b_step, float* result,
                int64_t count) {
  const Floats first_a = splat(*a);
  const Floats first_b = splat(*b);
  for_each_vector(count, [&](auto part) INGOT_LAMBDA {
    part.write(applied<kFunction>(a_step ? part.read(a) : first_a, b_step ? part.read(b) : first_b),
               result);
  });
}

template <Function... kFunctions>
MapFloats find_mapper(Function function) {
  MapFloats found = nullptr;
  ((found = function == kFunctions ? map_floats<kFunctions> : found), ...);
  return found;
}

inline MapFloats mapper(Function function) {
  using enum Function;
  return find_mapper<add, subtract, multiply, divide, min, max, negate, abs, sqrt, sigmoid>(
      function);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
