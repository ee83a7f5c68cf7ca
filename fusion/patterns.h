// Small matchers that the recognisers share.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "ops/elementwise.h"

namespace ingot {

// Whether the value is an Elementwise of that function.
bool applies(Value value, Function function);

// What a cast from one float type to another reads, or else the value itself.
Value without_float_cast(Value value);

// The operands of a commutative function, in both orders. Empty if the value is anything else.
std::vector<std::pair<Value, Value>> operand_orders(Value value, Function function);

// The x of `function(x, number)`, or null.
Value operand_beside(Value value, Function function, double number);

// Each reader of a chain of factors goes back through this many at most.
inline constexpr int kMostFactorsGathered = 64;

struct Scaled {
  Value value;
  double factor;
};
// Sees a float value as another of the same size, times a number: x * c, c * x, x / c or -x.
std::optional<Scaled> as_scaled(Value value);

// Whether the value is static, with one element for each column of `rows`, and adds no axes to it.
bool is_row_vector(Value value, Value rows);

}  // namespace ingot
