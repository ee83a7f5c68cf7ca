// Lowers the operators that move elements without reading them.
#include "loader/operators/movement.h"

#include <algorithm>

namespace ingot {
namespace {

// Broadcasts a new axis at `inserted`, which is next to `axis`, and merges the two.
Value repeat(Call& call, Value value, int axis, int inserted, const Dim& times) {
  if (times == 1) return value;
  const Value opened = call.builder.unsqueeze(value, inserted);
  Shape expanded = opened->shape;
  expanded[inserted] = times;
  Shape merged = value->shape;
  merged[axis] = merged[axis] * times;
  return call.builder.reshape(call.builder.expand(opened, expanded), merged);
}

Values reshape(Call& call) {
  const Value x = call.input(0);
  Shape shape = call.dims(1);
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero")) {
      if (axis >= x->shape.size()) fail("size 0 copies axis {}, which the input lacks", axis);
      shape[axis] = x->shape[axis];
    } else if (shape[axis] == -1) {
      if (inferred) fail("at most one size may be -1");
      inferred = axis;
      shape[axis] = 1;
    } else {
      call.require_not_negative(shape[axis], "a size");
    }
  }
  if (inferred) {
    shape[*inferred] = call.divide_evenly(x->count(), product(shape), "the element count");
  }
  return {call.builder.reshape(x, shape)};
}

Values flatten(Call& call) {
  const Value x = call.input(0);
  const int axis = call.integer("axis", 1) == x->rank() ? x->rank() : call.axis(x, 1);
  return {call.builder.reshape(
      x, {product(part_of(x->shape, 0, axis)), product(part_of(x->shape, axis, x->rank()))})};
}

Values squeeze(Call& call) {
  Value x = call.input(0);
  std::vector<int> axes = call.axes(1, x->rank()).value_or(std::vector<int>{});
  if (axes.empty()) {
    for (int axis = 0; axis < x->rank(); ++axis) {
      if (call.facts.equal(x->shape[axis], 1)) axes.push_back(axis);
    }
  }
  std::ranges::sort(axes, std::greater());
  for (const int axis : axes) x = call.builder.squeeze(x, axis);
  return {x};
}

Values unsqueeze(Call& call) {
  Value x = call.input(0);
  const auto listed = call.list(1, "axes");
  if (!listed) fail("the axes are missing");
  const size_t rank = x->shape.size() + listed->size();
  if (rank > kMaxRank) fail("the result has rank {}, and the limit is {}", rank, kMaxRank);
  std::vector<int> axes = *call.axes(1, static_cast<int>(rank));
  std::ranges::sort(axes);
  for (const int axis : axes) x = call.builder.unsqueeze(x, axis);
  return {x};
}

Values transpose(Call& call) {
  const Value x = call.input(0);
  std::vector<int> order = axis_range(0, x->rank());
  if (const auto* given = call.find<std::vector<int64_t>>("perm")) {
    if (!std::ranges::is_permutation(*given, order)) {
      fail("attribute \"perm\" must list each of {} axes once, found {}", x->rank(),
           to_string(*given));
    }
    order.assign(given->begin(), given->end());
  } else {
    std::ranges::reverse(order);
  }
  return {call.builder.transpose(x, order)};
}

Values expand(Call& call) {
  const Shape shape = call.dims(1);
  for (const Dim& size : shape) call.require_not_negative(size, "a size");
  return {call.builder.expand(call.input(0), shape)};
}

Values tile(Call& call) {
  Value x = call.input(0);
  const Shape repeats = call.dims(1);
  call.require_size(std::ssize(repeats), x->rank(), "the number of repeats");
  for (int axis = 0; axis < std::ssize(repeats); ++axis) {
    call.require_not_negative(repeats[axis], "a repeat");
    x = repeat(call, x, axis, axis, repeats[axis]);
  }
  return {x};
}

Values concat(Call& call) {
  const int axis = normalise_axis(call.required<int64_t>("axis"), call.input(0)->rank());
  return {call.builder.concat(call.inputs(), axis)};
}

Values split(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x, 0);
  const auto parts = static_cast<int64_t>(call.output_count());
  call.require_size(call.integer("num_outputs", parts), parts, "attribute \"num_outputs\"");
  if (const auto sizes = call.list(1, "split"); sizes && !sizes->empty()) {
    call.require_size(std::ssize(*sizes), parts, "the number of sizes");
    return split_axis(call, x, axis, *sizes);
  }
  const Dim& length = x->shape[axis];
  const Dim each = call.opset() < 18 ? call.divide_evenly(length, parts, "the axis's size")
                                     : call.facts.floor_divide(length + parts - 1, parts);
  Shape sizes(parts, each);
  sizes.back() = length - each * (parts - 1);
  return split_axis(call, x, axis, sizes);
}

// Counts a bound from the front, and clamps it to [low, high].
Dim clamp_bound(Facts& facts, const Dim& bound, const Dim& size, const Dim& low, const Dim& high) {
  // Exporters write the largest integers for "to the end", which would overflow.
  if (bound.is_constant() && bound.constant_term() >= kMaxElements) return high;
  if (bound.is_constant() && bound.constant_term() <= -kMaxElements) return low;
  if (facts.at_least(bound, 0)) return facts.min(bound, high);
  return facts.max(bound + size, low);
}

Value slice_axis(Call& call, Value x, int axis, const Dim& from, const Dim& to, int64_t step) {
  if (step == 0) fail("a step must not be 0");
  step = std::clamp(step, -kMaxElements, kMaxElements);
  Facts& facts = call.facts;
  const Dim& size = x->shape[axis];
  if (step < 0 && !facts.at_least(size, 1)) return x;
  const Dim high = step > 0 ? size : size - 1;
  const Dim start = clamp_bound(facts, from, size, 0, high);
  const Dim end = clamp_bound(facts, to, size, step > 0 ? 0 : -1, high);
  const Dim span = facts.max(step > 0 ? end - start : start - end, 0);
  const int64_t stride = std::abs(step);
  const Dim count = stride == 1 ? span : facts.floor_divide(span + stride - 1, stride);
  return call.builder.slice(x, axis, start, count, count == 0 || count == 1 ? 1 : step);
}

Values slice(Call& call) {
  Value x = call.input(0);
  const auto starts = call.list(1, "starts");
  const auto ends = call.list(2, "ends");
  if (!starts || !ends) fail("the starts or the ends are missing");
  const int count = static_cast<int>(starts->size());
  const std::vector<int> axes = call.axes(3, x->rank()).value_or(axis_range(0, count));
  const Shape steps = call.optional(4) ? call.dims(4) : Shape(count, 1);
  call.require_size(std::ssize(*ends), count, "the number of ends");
  call.require_size(std::ssize(axes), count, "the number of axes");
  call.require_size(std::ssize(steps), count, "the number of steps");
  for (int index = 0; index < count; ++index) {
    x = slice_axis(call, x, normalise_axis(axes[index], x->rank()), (*starts)[index],
                   (*ends)[index], call.facts.pin(steps[index]));
  }
  return {x};
}

// The padding modes that read the tensor itself.
Value pad_from_within(Call& call, Value x, int axis, const Dim& before, const Dim& after,
                      std::string_view mode) {
  Builder& builder = call.builder;
  const Dim& size = x->shape[axis];
  if (!call.facts.at_least(size, 1)) fail("an empty axis cannot be padded in mode {}", mode);
  const Value last = builder.integer(size - 1);
  Value index = builder.range(-before, before + size + after);
  if (mode == "edge") {
    index = call.min(call.max(index, 0.0), last);
  } else if (mode == "wrap") {
    index = call.apply(Function::modulo, index, builder.integer(size));
  } else {
    const Value phase = call.apply(Function::modulo, index, builder.integer(size * 2 - 2));
    index = call.subtract(last, call.apply(Function::abs, call.subtract(phase, last)));
  }
  return builder.gather(x, index, axis);
}

Values pad(Call& call) {
  Value x = call.input(0);
  const auto pads = call.list(1, "pads");
  if (!pads) fail("the pads are missing");
  const std::vector<int> axes = call.axes(3, x->rank()).value_or(axis_range(0, x->rank()));
  call.require_size(std::ssize(*pads), 2 * std::ssize(axes), "the number of pads");
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Value filler = call.optional(2) && call.input(2)->count() != 0
                           ? call.builder.reshape(call.input(2), {})
                           : call.like(x, call.real("value", 0));
  for (size_t index = 0; index < axes.size(); ++index) {
    const int axis = axes[index];
    const Dim& front = (*pads)[index];
    const Dim& back = (*pads)[index + axes.size()];
    // Negative pads crop.
    const Dim before = call.facts.max(front, 0);
    const Dim after = call.facts.max(back, 0);
    const Dim kept = x->shape[axis] - (before - front) - (after - back);
    call.require_not_negative(kept, "the size after cropping");
    x = call.builder.slice(x, axis, before - front, kept);
    if (before == 0 && after == 0) continue;
    x = mode == "constant" ? pad_axis(call, x, axis, before, after, filler)
                           : pad_from_within(call, x, axis, before, after, mode);
  }
  return {x};
}

constexpr Operator kOperators[] = {
    {"Concat", concat, 1, kAnyNumber, "axis:int"},
    {"Expand", expand, 2, 2},
    {"Flatten", flatten, 1, 1, "axis:int"},
    {"Pad", pad, 1, 4, "mode:string pads:ints value:float"},
    {"Reshape", reshape, 2, 2, "allowzero:int"},
    {"Slice", slice, 1, 5, "starts:ints ends:ints axes:ints"},
    {"Split", split, 1, 2, "axis:int split:ints num_outputs:int", kAnyNumber},
    {"Squeeze", squeeze, 1, 2, "axes:ints"},
    {"Tile", tile, 2, 2},
    {"Transpose", transpose, 1, 1, "perm:ints"},
    {"Unsqueeze", unsqueeze, 1, 2, "axes:ints"},
};

}  // namespace

Operators movement_operators() { return kOperators; }

Value pad_axis(Call& call, Value value, int axis, const Dim& before, const Dim& after,
               Value filler) {
  const auto filling = [&](const Dim& count) {
    Shape shape = value->shape;
    shape[axis] = count;
    return call.builder.expand(filler, shape);
  };
  Values parts{value};
  if (before != 0) parts.insert(parts.begin(), filling(before));
  if (after != 0) parts.push_back(filling(after));
  return parts.size() == 1 ? value : call.builder.concat(parts, axis);
}

Value repeat_each(Call& call, Value value, int axis, const Dim& times) {
  return repeat(call, value, axis, axis + 1, times);
}

Values split_axis(Call& call, Value value, int axis, const Shape& sizes) {
  Dim total = 0;
  for (const Dim& size : sizes) {
    call.require_not_negative(size, "the size of a part");
    total = total + size;
  }
  call.require_size(total, value->shape[axis], "the sum of the parts' sizes");
  Values parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(call.builder.slice(value, axis, start, size));
    start = start + size;
  }
  return parts;
}

Value along_axis(Call& call, Value vector, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = vector->count();
  return call.builder.reshape(vector, shape);
}

}  // namespace ingot
