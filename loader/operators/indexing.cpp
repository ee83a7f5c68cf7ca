// Lowers the operators that follow indices, to Gather and Scatter with one index tensor an axis.
#include "ops/indexing.h"

#include <algorithm>

#include "loader/operators/movement.h"

namespace ingot {
namespace {

// For each of the first `count` axes, an index that leaves the coordinate as it is.
Values coordinates(Call& call, const Shape& shape, int count) {
  Values indices;
  for (int axis = 0; axis < count; ++axis) {
    indices.push_back(call.builder.coordinate(shape[axis], axis, static_cast<int>(shape.size())));
  }
  return indices;
}

Values element_indices(Call& call) {
  const Value data = call.input(0);
  const Value given = call.input(1, data->rank());
  Values indices = coordinates(call, given->shape, given->rank());
  indices[call.axis(data, 0)] = given;
  return indices;
}

// The last axis of input 1 holds tuples, which index the axes after the batch axes.
Values tuple_indices(Call& call, int64_t batch_axes) {
  const Value tuples = call.input(1);
  const int last = normalise_axis(-1, tuples->rank());
  if (batch_axes < 0 || batch_axes > last) {
    fail("attribute \"batch_dims\" must be from 0 to {}, found {}", last, batch_axes);
  }
  const int64_t width = call.facts.pin(tuples->shape[last]);
  if (width < 1 || batch_axes + width > call.input(0)->rank()) {
    fail("tuples of {} indices after {} batch axes do not fit data of shape {}", width, batch_axes,
         call.facts.describe(call.input(0)->shape));
  }
  for (int axis = 0; axis < batch_axes; ++axis) {
    call.require_size(tuples->shape[axis], call.input(0)->shape[axis], "a batch axis's size");
  }
  Values indices = coordinates(call, part_of(tuples->shape, 0, last), static_cast<int>(batch_axes));
  for (int64_t index = 0; index < width; ++index) {
    indices.push_back(call.builder.squeeze(call.builder.slice(tuples, last, index, 1), last));
  }
  return indices;
}

Values gather_by(Call& call, Values indices) {
  indices.insert(indices.begin(), call.input(0));
  return {call.builder.add(Gather{0}, indices)};
}

Values scatter_by(Call& call, Value updates, Values indices) {
  using enum Scatter::Combine;
  const std::string_view name = call.choice("reduction", {"none", "add", "mul", "min", "max"});
  const Scatter::Combine combine = name == "none"  ? replace
                                   : name == "add" ? add
                                   : name == "mul" ? multiply
                                   : name == "min" ? min
                                                   : max;
  indices.insert(indices.begin(), {call.input(0), updates});
  return {call.builder.add(Scatter{0, combine}, indices)};
}

Values gather(Call& call) {
  return {call.builder.gather(call.input(0), call.input(1), call.axis(call.input(0), 0))};
}

Values gather_elements(Call& call) { return gather_by(call, element_indices(call)); }

Values gather_nd(Call& call) {
  return gather_by(call, tuple_indices(call, call.integer("batch_dims", 0)));
}

Values scatter_elements(Call& call) {
  return scatter_by(call, call.input(2), element_indices(call));
}

Values scatter_nd(Call& call) { return scatter_by(call, call.input(2), tuple_indices(call, 0)); }

Values tensor_scatter(Call& call) {
  const Value cache = call.input(0);
  const Value update = call.input(1, cache->rank());
  const int axis = call.axis(cache, -2);
  if (axis == 0) fail("attribute \"axis\" must not be the batch axis");
  Values indices = coordinates(call, part_of(update->shape, 0, axis + 1), axis + 1);
  Value& position = indices.back();
  if (call.optional(2)) {
    position = call.add(position, along_axis(call, call.input(2, 1), 0, axis + 1));
  }
  if (call.choice("mode", {"linear", "circular"}) == "circular") {
    position = call.apply(Function::modulo, position, call.builder.integer(cache->shape[axis]));
  }
  return scatter_by(call, update, indices);
}

Values triangle(Call& call) {
  const Value x = call.input(0);
  call.require_rank(x, 2, kMaxRank, "input 0");
  Dim shift = call.optional(1) ? call.dim(1) : 0;
  if (shift.is_constant()) shift = std::clamp(shift.constant_term(), -kMaxElements, kMaxElements);
  const Value row = call.builder.coordinate(x->shape[x->rank() - 2], 0, 2);
  const Value column = call.builder.coordinate(x->shape.back(), 1, 2);
  const Value diagonal = call.add(row, call.builder.integer(shift));
  const bool upper = call.integer("upper", 1) != 0;
  return {
      call.where(upper ? call.at_most(diagonal, column) : call.at_most(column, diagonal), x, 0.0)};
}

constexpr Operator kOperators[] = {
    {"Gather", gather, 2, 2, "axis:int"},
    {"GatherElements", gather_elements, 2, 2, "axis:int"},
    {"GatherND", gather_nd, 2, 2, "batch_dims:int"},
    {"ScatterElements", scatter_elements, 3, 3, "axis:int reduction:string"},
    {"ScatterND", scatter_nd, 3, 3, "reduction:string"},
    {"TensorScatter", tensor_scatter, 2, 3, "axis:int mode:string"},
    {"Trilu", triangle, 1, 2, "upper:int"},
};

}  // namespace

Operators indexing_operators() { return kOperators; }

}  // namespace ingot
