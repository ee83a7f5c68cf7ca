// Keeps arithmetic on coordinates affine, drops identities, and broadcasts as late as possible.
#include <algorithm>
#include <cmath>

#include "fusion/affine.h"
#include "fusion/known_values.h"
#include "fusion/patterns.h"
#include "fusion/simplify.h"
#include "ops/generators.h"
#include "ops/movement.h"

namespace ingot {
namespace {

// Whether the value is an integer, or a choice between two finite numbers as a mask is.
bool is_finite(Value value) {
  if (!is_float(value->type)) return true;
  const auto finite = [](Value x) { return std::isfinite(uniform_number(x).value_or(NAN)); };
  return applies(value, Function::where) && finite(value->inputs[1]) && finite(value->inputs[2]);
}

// The operand that the result equals, if the others' values decide that.
Value deciding_operand(const Node& node, Function function) {
  const Values& x = node.inputs;
  if (function == Function::cast) return x[0]->type == node.type ? x[0] : nullptr;
  if (function == Function::where) {
    if (const auto condition = uniform_number(x[0])) return x[*condition != 0 ? 1 : 2];
    const auto number = uniform_number(x[1]);
    return x[1] == x[2] || (number && number == uniform_number(x[2])) ? x[1] : nullptr;
  }
  if (x.size() != 2) return nullptr;
  for (const size_t side : {0, 1}) {
    const auto number = uniform_number(x[side]);
    if (!number) continue;
    const Value other = x[1 - side];
    if (function == Function::logical_and) return *number != 0 ? other : x[side];
    if (function == Function::logical_or) return *number != 0 ? x[side] : other;
    const bool adds = function == Function::add || (side == 1 && function == Function::subtract);
    const bool scales =
        function == Function::multiply ||
        (side == 1 && (function == Function::divide || function == Function::power));
    if ((adds && *number == 0) || (scales && *number == 1)) return other;
    if (function == Function::multiply && *number == 0 && is_finite(other)) return x[side];
  }
  return nullptr;
}

Value compare_coordinates(Builder& builder, const Node& node, Function function,
                          const View& difference) {
  const Facts& facts = builder.facts();
  const auto bounds = bounds_of(difference, facts);
  if (!bounds) return nullptr;
  const int64_t limit = function == Function::less ? -1 : 0;
  if (facts.provably_at_least(bounds->low, limit + 1)) {
    return builder.filled(DType::boolean, 0, node.shape);
  }
  if (function == Function::equal) {
    const bool never = facts.provably_at_least(-1, bounds->high);
    return never ? builder.filled(DType::boolean, 0, node.shape) : nullptr;
  }
  const bool always = facts.provably_at_least(limit, bounds->high);
  return always ? builder.filled(DType::boolean, 1, node.shape) : nullptr;
}

Value simplify_coordinates(Builder& builder, const Node& node, Function function) {
  const auto symbolic = [](Value x) { return x->as<Range>() || x->as<ShapeOp>(); };
  if (function == Function::where || std::ranges::none_of(node.inputs, symbolic)) return nullptr;
  const auto a = affine_form_over(node.inputs.front(), node.shape);
  const auto b = affine_form_over(node.inputs.back(), node.shape);
  if (!a || !b) return nullptr;
  const auto range = [&](const std::optional<View>& form) {
    // Anything larger is data: it may wrap round, and might overflow when it is bound.
    const auto is_small = [&](const Dim& x) {
      const int64_t example = builder.facts().example(x);
      return example > -kMaxCoordinate && example < kMaxCoordinate;
    };
    const bool sound = form && std::ranges::all_of(form->dims(), is_small);
    return sound ? builder.add(Range{*form, node.type}, {}) : nullptr;
  };
  switch (function) {
    case Function::cast:
      return node.type == DType::i64 || node.type == DType::i32 ? range(a) : nullptr;
    case Function::negate:
      return range(scaled(*a, -1));
    case Function::add:
      return range(sum_of(*a, *b));
    case Function::subtract:
      return range(sum_of(*a, scaled(*b, -1)));
    case Function::multiply:
      if (is_broadcast(a->flattened())) return range(scaled(*b, a->offset));
      return is_broadcast(b->flattened()) ? range(scaled(*a, b->offset)) : nullptr;
    case Function::equal:
    case Function::less:
    case Function::less_or_equal: {
      const auto difference = sum_of(*a, scaled(*b, -1));
      return difference ? compare_coordinates(builder, node, function, *difference) : nullptr;
    }
    default:
      return nullptr;
  }
}

// A window on both sides, |key - query| <= w, becomes two affine tests, which give a band.
Value compare_distance(Builder& builder, const Node& node, Function function) {
  if (function != Function::less && function != Function::less_or_equal) return nullptr;
  for (const size_t side : {0, 1}) {
    const Value distance = node.inputs[side];
    if (!applies(distance, Function::abs) || distance->inputs[0]->as<Range>() == nullptr) continue;
    Values ahead = node.inputs;
    Values behind = node.inputs;
    ahead[side] = distance->inputs[0];
    behind[side] = builder.apply(Function::negate, {ahead[side]});
    return builder.apply(side == 0 ? Function::logical_and : Function::logical_or,
                         {builder.apply(function, ahead), builder.apply(function, behind)});
  }
  return nullptr;
}

Value without_broadcast(Builder& builder, Value value) {
  if (const auto* op = value->as<ViewOp>()) {
    const View smaller = op->view.without_broadcast();
    if (smaller != op->view) return builder.view(value->inputs[0], smaller);
  } else if (const auto* range = value->as<Range>()) {
    const View smaller = range->view.without_broadcast();
    if (smaller != range->view) return builder.add(Range{smaller, range->type}, {});
  }
  return value;
}

Value simplify_elementwise(Builder& builder, const Node& node, Function function) {
  if (const Value operand = deciding_operand(node, function)) {
    return builder.expand(operand, node.shape);
  }
  if (const Value affine = simplify_coordinates(builder, node, function)) return affine;
  if (const Value window = compare_distance(builder, node, function)) return window;
  const Value first = node.inputs[0];
  const auto* earlier = first->as<Elementwise>();
  if (function == Function::cast && earlier != nullptr && earlier->function == Function::cast &&
      first->inputs[0]->type == DType::boolean) {
    return builder.cast(first->inputs[0], node.type);
  }
  Values operands;
  for (const Value input : node.inputs) operands.push_back(without_broadcast(builder, input));
  if (operands == node.inputs) return nullptr;
  return builder.expand(builder.add(node.op, operands), node.shape);
}

// Positions are often a running sum, and lengths a sum, of a mask that is known to be ones.
Value simplify_sum_of_uniform(Builder& builder, const Node& node) {
  const auto* scan = node.as<Scan>();
  const auto* reduce = node.as<Reduce>();
  const bool sums = reduce != nullptr && reduce->reduction == Reduction::sum;
  if (!sums && (scan == nullptr || scan->reverse)) return nullptr;
  const auto form = affine_form(node.inputs[0]);
  if (!form || !is_broadcast(form->flattened())) return nullptr;
  Shape strides(node.shape.size(), 0);
  Dim first = form->offset;
  if (sums) {
    first = first * node.inputs[0]->shape[reduce->axis];
  } else {
    strides[scan->axis] = form->offset;
    if (scan->exclusive) first = 0;
  }
  return builder.add(Range{View::strided(node.shape, strides, first), node.type}, {});
}

}  // namespace

Value simplify_arithmetic(Builder& builder, const Node& node) {
  if (const auto* op = node.as<Elementwise>()) {
    return simplify_elementwise(builder, node, op->function);
  }
  return simplify_sum_of_uniform(builder, node);
}

}  // namespace ingot
