// Recognises Gelu and its relatives by their values, whatever their spelling.
//
// A short formula of analytic functions cannot match an activation at points of every scale and
// differ between them, so sampling decides.
#include <algorithm>
#include <array>
#include <cmath>

#include "fusion/known_values.h"
#include "fusion/patterns.h"
#include "fusion/recognisers.h"

namespace ingot {
namespace {

constexpr int kMaxDepth = 10;
constexpr std::array kMagnitudes{1.1, 0.0, 1e-3, 0.05, 0.3,  0.7,  1.5,  1.9, 2.3,
                                 2.7, 3.3, 4.1,  5.5,  8.25, 13.0, 40.0, 1e3};

bool is_analytic(Value value) {
  constexpr std::array kFunctions{
      Function::negate, Function::exp,      Function::tanh,     Function::erf,    Function::sigmoid,
      Function::add,    Function::subtract, Function::multiply, Function::divide, Function::power};
  return std::ranges::any_of(kFunctions, [&](Function f) { return applies(value, f); });
}

// A value as a function of one of its ancestors.
struct Formula {
  Value variable;
  // A half-precision file has rounded the activation's constants, and so matches it less closely.
  bool constants_fit_half = true;

  std::optional<double> at(Value value, double x, int depth = 0) {
    if (value == variable) return x;
    if (const auto number = uniform_number(value)) {
      constants_fit_half &= static_cast<_Float16>(*number) == *number;
      return number;
    }
    if (depth == kMaxDepth || !is_analytic(value)) return std::nullopt;
    std::array<double, 2> operands{};
    for (size_t i = 0; const Value input : value->inputs) {
      const auto operand = at(input, x, depth + 1);
      if (!operand) return std::nullopt;
      operands[i++] = *operand;
    }
    return apply(value->as<Elementwise>()->function, operands[0], operands[1]);
  }

  bool computes(Value value, Activation activation) {
    const auto agrees = [&](double x) {
      const auto y = at(value, x);
      const double tolerance = (constants_fit_half ? 1e-4 : 4e-6) * std::max(1.0, std::abs(x));
      return y && std::abs(*y - activate(activation, x)) <= tolerance;
    };
    return std::ranges::all_of(kMagnitudes, [&](double x) { return agrees(x) && agrees(-x); });
  }
};

// The nearest ancestors through analytic functions, which are the candidates for the variable.
Values nearby_ancestors(Value node) {
  Values found{node};
  for (size_t next = 0; next < found.size() && next < 2 * kMaxDepth; ++next) {
    if (!is_analytic(found[next])) continue;
    for (const Value input : found[next]->inputs) {
      if (!uniform_number(input) && std::ranges::count(found, input) == 0) found.push_back(input);
    }
  }
  return {found.begin() + 1, found.end()};
}

}  // namespace

Value recognise_activation(Rewriter& rewriter, Value node) {
  if (node->type != DType::f32) return nullptr;
  const auto fused = [&](Activation activation, Value x) {
    return rewriter.expand(rewriter.add(Gelu{activation}, {x}), node->shape);
  };
  for (const auto& [x, floor] : operand_orders(node, Function::max)) {
    if (uniform_number(floor) == 0) return fused(Activation::relu, x);
  }
  for (const Value x : nearby_ancestors(node)) {
    for (const auto activation : {Activation::gelu_erf, Activation::gelu_tanh, Activation::silu}) {
      if (Formula{x}.computes(node, activation)) return fused(activation, x);
    }
  }
  return nullptr;
}

}  // namespace ingot
