// Collapses movement into single views, indexing by affine coordinates included.
#include <algorithm>

#include "fusion/affine.h"
#include "fusion/known_values.h"
#include "fusion/simplify.h"
#include "ops/generators.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot {
namespace {

Value simplify_view(Builder& builder, const Node& node, const View& view) {
  const Value source = node.inputs[0];
  if (node.shape == source->shape && is_reshape(&node)) return source;
  if (const auto* inner = source->as<ViewOp>()) {
    const auto both = compose(view, inner->view, builder.facts());
    return both ? builder.view(source->inputs[0], *both) : nullptr;
  }
  // A table of consecutive integers is a Range in disguise. A uniform one stays a broadcast.
  const auto form = affine_form(source);
  if (!form || (source->is_constant() && uniform_number(source))) return nullptr;
  const auto both = compose(view, *form, builder.facts());
  return both ? builder.add(Range{*both, node.type}, {}) : nullptr;
}

Value simplify_concat(Builder& builder, const Node& node, int axis) {
  Values parts = node.inputs;
  std::erase_if(parts, [&](Value part) { return part->shape[axis] == 0; });
  if (parts.size() == 1) return parts[0];
  if (parts.size() < node.inputs.size()) return builder.concat(parts, axis);
  const auto number = uniform_number(parts[0]);
  const auto same = [&](Value part) { return uniform_number(part) == number; };
  return number && std::ranges::all_of(parts, same) ? builder.filled(node.type, *number, node.shape)
                                                    : nullptr;
}

// The view of `data` that the indices select, if they are affine and stay inside their axes.
std::optional<View> selection_as_view(Value data, std::span<const Value> indices, int axis,
                                      const Shape& selected, Facts& facts) {
  const auto trailing = data->rank() - axis - std::ssize(indices);
  const Shape index_shape(selected.begin() + axis, selected.end() - trailing);
  const Shape strides = dense_strides(data->shape);
  std::optional<View> positions = View::strided(index_shape, Shape(index_shape.size(), 0));
  for (size_t k = 0; k < indices.size(); ++k) {
    auto form = affine_form_over(indices[k], index_shape);
    const auto bounds = form ? bounds_of(*form, facts) : std::nullopt;
    if (!bounds) return std::nullopt;
    const Dim& size = data->shape[axis + k];
    const Dim wrap = facts.provably_at_least(-1, bounds->high) ? size : 0;
    if (!facts.at_least(bounds->low + wrap, 0) || !facts.at_least(size - 1, bounds->high + wrap)) {
      return std::nullopt;
    }
    form->offset = form->offset + wrap;
    positions = sum_of(*positions, scaled(*form, strides[axis + k]));
    if (!positions) return std::nullopt;
  }
  const std::vector<Axis> whole = View::dense(data->shape).axes;
  positions->axes.insert(positions->axes.begin(), whole.begin(), whole.begin() + axis);
  positions->axes.insert(positions->axes.end(), whole.end() - trailing, whole.end());
  return positions;
}

Value simplify_gather(Builder& builder, const Node& node, int axis) {
  const Value data = node.inputs[0];
  const auto view =
      selection_as_view(data, std::span(node.inputs).subspan(1), axis, node.shape, builder.facts());
  return view ? builder.view(data, *view) : nullptr;
}

// Exporters write `x[:] = y` as a Scatter over every position.
Value simplify_scatter(Builder& builder, const Node& node, const Scatter& scatter) {
  const Value updates = node.inputs[1];
  if (scatter.combine != Scatter::Combine::replace || updates->count() != node.count()) {
    return nullptr;
  }
  const auto view = selection_as_view(node.inputs[0], std::span(node.inputs).subspan(2),
                                      scatter.axis, updates->shape, builder.facts());
  const bool in_order = view && view->offset == 0 && view->is_contiguous();
  return in_order ? builder.reshape(updates, node.shape) : nullptr;
}

}  // namespace

Value simplify_movement(Builder& builder, const Node& node) {
  if (const auto* op = node.as<ViewOp>()) return simplify_view(builder, node, op->view);
  if (const auto* op = node.as<Concat>()) return simplify_concat(builder, node, op->axis);
  if (const auto* op = node.as<Gather>()) return simplify_gather(builder, node, op->axis);
  if (const auto* op = node.as<Scatter>()) return simplify_scatter(builder, node, *op);
  return nullptr;
}

}  // namespace ingot
