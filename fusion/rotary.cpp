// Recognises rotary positions: x * cos + (-b, a) * sin, where a and b are the halves of x,
// or its even and odd channels.
#include "ops/rotary.h"

#include "fusion/patterns.h"
#include "fusion/recognisers.h"
#include "ops/movement.h"

namespace ingot {
namespace {

bool is_quarter_turn(Builder& builder, Value turned, Value x) {
  const auto* concat = turned->as<Concat>();
  if (concat == nullptr || concat->axis != x->rank() - 1 || turned->inputs.size() != 2 ||
      turned->shape != x->shape || !x->shape.back().is_constant()) {
    return false;
  }
  const auto negated = as_scaled(turned->inputs[0]);
  const Dim& half = turned->inputs[1]->shape.back();
  // Equal nodes are shared, so slicing again finds the graph's own slices.
  return negated && negated->factor == -1 && half * 2 == x->shape.back() &&
         negated->value == builder.slice(x, -1, half, half) &&
         turned->inputs[1] == builder.slice(x, -1, 0, half);
}

// The pairs are stacked along a new last axis, and then flattened.
bool is_interleaved_turn(Builder& builder, Value turned, Value x) {
  const Value pairs = without_reshape(turned);
  const auto* concat = pairs->as<Concat>();
  if (concat == nullptr || concat->axis != pairs->rank() - 1 || pairs->inputs.size() != 2 ||
      pairs->shape.back() != 2 || turned->shape != x->shape || !x->shape.back().is_constant() ||
      x->shape.back().constant_term() % 2 != 0) {
    return false;
  }
  const auto is_every_other = [&](Value value, int64_t first) {
    const Value channels = builder.slice(x, -1, first, x->shape.back().constant_term() / 2, 2);
    return value == channels || value == builder.unsqueeze(channels, x->rank());
  };
  const auto negated = as_scaled(without_reshape(pairs->inputs[0]));
  return negated && negated->factor == -1 && is_every_other(negated->value, 1) &&
         is_every_other(pairs->inputs[1], 0);
}

}  // namespace

Value recognise_rotary(Rewriter& rewriter, Value node) {
  if (node->type != DType::f32 || node->rank() == 0) return nullptr;
  const auto has_rows = [&](Value table) {
    return table->rank() > 0 && table->shape.back() == node->shape.back();
  };
  for (const auto& [straight, across] : operand_orders(node, Function::add)) {
    for (const auto& [x, cos] : operand_orders(straight, Function::multiply)) {
      for (const auto& [turned, sin] : operand_orders(across, Function::multiply)) {
        if (x->shape != node->shape || !has_rows(cos) || !has_rows(sin)) continue;
        const bool halves = is_quarter_turn(rewriter, turned, x);
        if (halves || is_interleaved_turn(rewriter, turned, x)) {
          return rewriter.add(Rotary{.interleaved = !halves}, {x, cos, sin});
        }
      }
    }
  }
  return nullptr;
}

}  // namespace ingot
