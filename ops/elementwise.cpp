// Shape rules and reference evaluations of Elementwise and Gelu.
#include "ops/elementwise.h"

#include <array>

#include "runtime/error.h"
#include "runtime/view.h"

namespace ingot {
namespace {

bool gives_boolean(Function function) {
  return function == Function::is_nan || function == Function::logical_not ||
         (function >= Function::equal && function <= Function::logical_xor);
}

bool needs_floats(Function function) {
  return (function >= Function::sqrt && function <= Function::round) || function == Function::power;
}

}  // namespace

std::string_view name_of(Function function) {
  // clang-format off
  static constexpr std::array kNames{
      "cast", "negate", "abs", "sign", "sqrt", "exp", "log", "sin", "cos", "tanh", "erf",
      "sigmoid", "floor", "ceil", "round", "is_nan", "not",
      "add", "subtract", "multiply", "divide", "power", "modulo", "remainder", "min", "max",
      "equal", "less", "less_or_equal", "and", "or", "xor",
      "where"};
  // clang-format on
  static_assert(kNames.size() == static_cast<size_t>(Function::where) + 1);
  return kNames[static_cast<size_t>(function)];
}

std::string_view name_of(Activation activation) {
  static constexpr std::array kNames{"none", "gelu_erf", "gelu_tanh", "silu", "relu"};
  return kNames[static_cast<size_t>(activation)];
}

std::string Elementwise::attributes() const {
  if (function == Function::cast) return std::format("cast to {}", name_of(cast_to));
  return std::string(name_of(function));
}

TensorType Elementwise::infer(const Values& inputs, Facts& facts) const {
  require_inputs(inputs, arity(function));
  const Value last = inputs.back();
  if (needs_floats(function)) require_float(last);
  if (inputs.size() > 1) require_same_type(inputs[inputs.size() - 2], last);
  if (function == Function::where && inputs[0]->type != DType::boolean) {
    fail("expected a boolean condition, found {}", name_of(inputs[0]->type));
  }
  Shape shape;
  for (const Value input : inputs) shape = broadcast_shapes(shape, input->shape, facts);
  if (function == Function::cast) return {cast_to, shape};
  return {gives_boolean(function) ? DType::boolean : last->type, shape};
}

void Elementwise::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  std::vector<Odometer> operands;
  for (const Tensor& input : inputs) {
    operands.emplace_back(View::broadcast(to_shape(input.shape), to_shape(result.shape)),
                          Bindings{});
  }
  with_wide_type(inputs.back().type, [&]<class T>(T) {
    for (int64_t i = 0, count = result.count(); i < count; ++i) {
      std::array<T, 3> x{};
      for (size_t k = 0; k < operands.size(); ++k) {
        x[k] = inputs[k].get<T>(operands[k].position());
        operands[k].advance();
      }
      result.set(i, apply(function, x[0], x[1], x[2]));
    }
  });
}

std::string Gelu::attributes() const { return std::string(name_of(activation)); }

TensorType Gelu::infer(const Values& inputs, Facts&) const {
  require_inputs(inputs, 1);
  require_float(inputs[0]);
  return {inputs[0]->type, inputs[0]->shape};
}

void Gelu::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  for (int64_t i = 0, count = result.count(); i < count; ++i) {
    result.set(i, activate(activation, inputs[0].get<double>(i)));
  }
}

}  // namespace ingot
