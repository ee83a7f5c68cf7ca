// Matches single nodes.
#include "fusion/patterns.h"

#include <cmath>

#include "fusion/known_values.h"

namespace ingot {

bool applies(Value value, Function function) {
  const auto* op = value->as<Elementwise>();
  return op != nullptr && op->function == function;
}

Value without_float_cast(Value value) {
  const bool converts =
      applies(value, Function::cast) && is_float(value->type) && is_float(value->inputs[0]->type);
  return converts ? value->inputs[0] : value;
}

std::vector<std::pair<Value, Value>> operand_orders(Value value, Function function) {
  if (!applies(value, function)) return {};
  return {{value->inputs[0], value->inputs[1]}, {value->inputs[1], value->inputs[0]}};
}

Value operand_beside(Value value, Function function, double number) {
  const bool matches = applies(value, function) && uniform_number(value->inputs[1]) == number;
  return matches ? value->inputs[0] : nullptr;
}

std::optional<Scaled> as_scaled(Value value) {
  if (!is_float(value->type)) return std::nullopt;
  if (applies(value, Function::negate)) return Scaled{value->inputs[0], -1};
  const auto scaled = [&](Value x, double factor) -> std::optional<Scaled> {
    // Moving a factor beyond these could overflow what it was there to keep in range.
    const bool moderate = std::abs(factor) >= 0x1p-20 && std::abs(factor) <= 0x1p20;
    if (!moderate || x->count() != value->count()) return {};
    return Scaled{x, factor};
  };
  if (applies(value, Function::divide)) {
    if (const auto number = uniform_number(value->inputs[1])) {
      return scaled(value->inputs[0], 1 / *number);
    }
  }
  for (const auto& [x, other] : operand_orders(value, Function::multiply)) {
    if (const auto number = uniform_number(other)) return scaled(x, *number);
  }
  return std::nullopt;
}

bool is_row_vector(Value value, Value rows) {
  return value->is_static && value->rank() > 0 && value->rank() <= rows->rank() &&
         value->count() == rows->shape.back() && value->shape.back() == rows->shape.back();
}

}  // namespace ingot
