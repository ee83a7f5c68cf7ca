// Recognises a softmax that is spelt out, and drops the shift by the maximum that guards one.
#include "fusion/patterns.h"
#include "fusion/recognisers.h"
#include "ops/movement.h"

namespace ingot {
namespace {

// The axis along which `value` reduces `x`, if it keeps that axis.
std::optional<int> reduced_axis(Value value, Reduction reduction, Value x) {
  const Value source = without_reshape(value);
  const auto* reduce = source->as<Reduce>();
  const bool matches = reduce != nullptr && reduce->reduction == reduction &&
                       source->inputs[0] == x && source->shape == value->shape;
  return matches ? std::optional(reduce->axis) : std::nullopt;
}

// The x of x - max(x), or null.
Value unshifted(Value value, int axis) {
  if (!applies(value, Function::subtract)) return nullptr;
  const Value x = value->inputs[0];
  return reduced_axis(value->inputs[1], Reduction::max, x) == axis ? x : nullptr;
}

}  // namespace

Value recognise_softmax(Rewriter& rewriter, Value node) {
  if (const auto* softmax = node->as<Softmax>()) {
    const Value x = unshifted(node->inputs[0], softmax->axis);
    return x != nullptr ? rewriter.add(*softmax, {x}) : nullptr;
  }
  if (!applies(node, Function::divide) || !applies(node->inputs[0], Function::exp)) return nullptr;
  const Value powers = node->inputs[0];
  const auto axis = reduced_axis(node->inputs[1], Reduction::sum, powers);
  // Without the shift, the graph's own result overflows where a softmax does not.
  const Value x = axis ? unshifted(powers->inputs[0], *axis) : nullptr;
  return x != nullptr ? rewriter.add(Softmax{*axis}, {x}) : nullptr;
}

}  // namespace ingot
