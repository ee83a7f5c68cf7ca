// The scalar functions of Elementwise and Gelu, written once for the host and the device.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define INGOT_HOST_DEVICE __host__ __device__
#else
#define INGOT_HOST_DEVICE
#endif

namespace ingot {

// clang-format off
enum class Function : uint8_t {
  // One operand
  cast, negate, abs, sign, sqrt, exp, log, sin, cos, tanh, erf, sigmoid, floor, ceil, round,
  is_nan, logical_not,
  // Two operands. `modulo` takes the divisor's sign, and `remainder` the dividend's.
  add, subtract, multiply, divide, power, modulo, remainder, min, max,
  equal, less, less_or_equal, logical_and, logical_or, logical_xor,
  // Three operands
  where,
};
// clang-format on

INGOT_HOST_DEVICE constexpr int arity(Function function) {
  return function < Function::add ? 1 : function < Function::where ? 2 : 3;
}

enum class Activation : uint8_t { none, gelu_erf, gelu_tanh, silu, relu };

template <class Real>
INGOT_HOST_DEVICE Real activate(Activation activation, Real x) {
  switch (activation) {
    case Activation::gelu_erf:
      return Real(0.5) * x * (1 + std::erf(x * Real(0.70710678118654752)));
    case Activation::gelu_tanh:
      return Real(0.5) * x *
             (1 + std::tanh(Real(0.79788456080286536) * (x + Real(0.044715) * x * x * x)));
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::relu:
      return x < 0 ? Real(0) : x;
    default:
      return x;
  }
}

template <class Real>
INGOT_HOST_DEVICE Real apply_to_reals(Function function, Real a, Real b) {
  // clang-format off
  switch (function) {
    case Function::negate: return -a;
    case Function::abs: return std::fabs(a);
    case Function::sqrt: return std::sqrt(a);
    case Function::exp: return std::exp(a);
    case Function::log: return std::log(a);
    case Function::sin: return std::sin(a);
    case Function::cos: return std::cos(a);
    case Function::tanh: return std::tanh(a);
    case Function::erf: return std::erf(a);
    case Function::sigmoid: return 1 / (1 + std::exp(-a));
    case Function::floor: return std::floor(a);
    case Function::ceil: return std::ceil(a);
    case Function::round: return std::rint(a);
    case Function::is_nan: return std::isnan(a);
    case Function::add: return a + b;
    case Function::subtract: return a - b;
    case Function::multiply: return a * b;
    case Function::divide: return a / b;
    case Function::power: return std::pow(a, b);
    case Function::remainder: return std::fmod(a, b);
    case Function::modulo: {
      const Real rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Function::min: return std::isnan(a) || a < b ? a : b;
    case Function::max: return std::isnan(a) || a > b ? a : b;
    default: return a;
  }
  // clang-format on
}

// Results wrap round, and division by zero gives zero, so that no input can trap.
template <class Integer>
INGOT_HOST_DEVICE Integer apply_to_integers(Function function, Integer a, Integer b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool a_negative = std::is_signed_v<Integer> && static_cast<int64_t>(a) < 0;
  const bool b_negative = std::is_signed_v<Integer> && static_cast<int64_t>(b) < 0;
  const bool by_minus_one = b_negative && y + 1 == 0;
  // clang-format off
  switch (function) {
    case Function::negate: return Integer(0 - x);
    case Function::abs: return a_negative ? Integer(0 - x) : a;
    case Function::is_nan: return 0;
    case Function::add: return Integer(x + y);
    case Function::subtract: return Integer(x - y);
    case Function::multiply: return Integer(x * y);
    case Function::divide: return b == 0 ? 0 : by_minus_one ? Integer(0 - x) : a / b;
    case Function::remainder: return b == 0 || by_minus_one ? 0 : a % b;
    case Function::modulo: {
      const Integer rest = b == 0 || by_minus_one ? 0 : a % b;
      return rest != 0 && a_negative != b_negative ? rest + b : rest;
    }
    case Function::min: return a < b ? a : b;
    case Function::max: return a > b ? a : b;
    default: return a;
  }
  // clang-format on
}

// T is a floating-point type or a 64-bit integer. Truth is 1, and `cast` is left to the store.
template <class T>
INGOT_HOST_DEVICE T apply(Function function, T a, T b = 0, T c = 0) {
  // clang-format off
  switch (function) {
    case Function::sign: return T(a > T(0)) - T(T(0) > a);
    case Function::logical_not: return a == 0;
    case Function::equal: return a == b;
    case Function::less: return a < b;
    case Function::less_or_equal: return a <= b;
    case Function::logical_and: return a != 0 && b != 0;
    case Function::logical_or: return a != 0 || b != 0;
    case Function::logical_xor: return (a != 0) != (b != 0);
    case Function::where: return a != 0 ? b : c;
    default: break;
  }
  // clang-format on
  if constexpr (std::is_floating_point_v<T>) {
    return apply_to_reals(function, a, b);
  } else {
    return apply_to_integers(function, a, b);
  }
}

}  // namespace ingot
