// Spells NumPy-like calls in the small operator set, and sends each node through the rules.
#include "fusion/builder.h"

#include <algorithm>
#include <numeric>

#include "fusion/known_values.h"
#include "fusion/simplify.h"
#include "ops/generators.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "runtime/error.h"
#include "runtime/reference.h"

namespace ingot {
namespace {

// Large static values stay as nodes, so that weights are not copied before a backend packs them.
// Ranges and broadcasts stay too, as they say more than their elements would.
bool worth_folding(Value node) {
  const auto small = [](Value x) { return x->count().constant_term() <= kMaxFoldedElements; };
  if (!node->is_static || !small(node) || node->as<Range>() != nullptr) return false;
  if (const auto* op = node->as<ViewOp>(); op && op->view.without_broadcast() != op->view) {
    return false;
  }
  return std::ranges::all_of(node->inputs, [&](Value x) { return x->is_constant() || small(x); });
}

// Rules walk back through views, some by recursion.
void limit_views_in_a_row(Value node) {
  constexpr int kMaxViews = 256;
  for (int count = 0; node->as<ViewOp>() != nullptr; node = node->inputs[0]) {
    if (++count > kMaxViews) {
      fail("movements in a row that do not merge are over the limit of {}", kMaxViews);
    }
  }
}

std::vector<int> axes_in_order(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// Cancels the sizes that both have, so that b * t = b * s is learnt as t = s, which has a solution.
bool require_equal_counts(Facts& facts, const Shape& first, Shape second) {
  Dim count = 1;
  for (const Dim& size : first) {
    const auto twin = std::ranges::find(second, size);
    if (twin != second.end() && facts.example(size) != 0) {
      second.erase(twin);
    } else {
      count = count * size;
    }
  }
  return facts.require_equal(count, product(second));
}

}  // namespace

int normalise_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is outside a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Value Builder::add(const std::shared_ptr<const Op>& op, const Values& inputs) {
  TensorType result = op->infer(inputs, facts());
  element_count(evaluate(result.shape, facts().examples()));
  const Node pending{
      .type = result.type, .shape = std::move(result.shape), .op = op, .inputs = inputs};
  if (pending.count() == 0) return filled(pending.type, 0, pending.shape);
  for (const auto rule : {simplify_sizes, simplify_movement, simplify_arithmetic}) {
    try {
      if (const Value simpler = rule(*this, pending)) return simpler;
    } catch (const SizeOverflow&) {
      continue;  // the integers are data, which wraps round, and not sizes
    }
  }
  const Value node = graph_.add(op, inputs);
  limit_views_in_a_row(node);
  const bool folds = worth_folding(node) && folding_.try_to_spend_on(node);
  return folds ? constant(evaluate_static(node)) : node;
}

Value Builder::scalar(DType type, double number) {
  return constant(Tensor::of_numbers(type, {}, std::span(&number, 1)));
}

Value Builder::filled(DType type, double number, const Shape& shape) {
  const View everywhere = View::broadcast({}, shape);
  if (product(shape) != 0) return view(scalar(type, number), everywhere);
  if (std::ranges::all_of(shape, &Dim::is_constant)) {
    return constant(Tensor::zeros(type, evaluate(shape, {})));
  }
  return graph_.add(ViewOp{everywhere}, {scalar(type, 0)});
}

Value Builder::integers(std::vector<Dim> values, std::vector<int64_t> shape, DType type) {
  if (std::ranges::all_of(values, &Dim::is_constant)) {
    return constant(Tensor::of_integers(type, std::move(shape), evaluate(values, {})));
  }
  return graph_.add(ShapeOp{std::move(values), std::move(shape), type}, {});
}

Value Builder::range(const Dim& start, const Dim& count, const Dim& step) {
  return add(Range{View::strided({count}, {step}, start)}, {});
}

Value Builder::coordinate(const Dim& count, int axis, int rank) {
  Shape shape(rank, 1);
  shape[normalise_axis(axis, rank)] = count;
  return reshape(range(0, count), shape);
}

std::vector<Dim> Builder::require_dims(Value value) {
  if (auto dims = known_dims(value)) return std::move(*dims);
  const Tensor tensor = require_constant(value);
  if (tensor.count() > kMaxFoldedElements) {
    fail("expected a short list of sizes, found {} elements", tensor.count());
  }
  std::vector<Dim> dims(tensor.count());
  for (int64_t i = 0; Dim& dim : dims) dim = tensor.get<int64_t>(i++);
  return dims;
}

Tensor Builder::require_constant(Value value) {
  if (value->is_static) {
    folding_.spend_on(value);
    return evaluate_static(value);
  }
  Respecialise request;
  for (const Value node : ancestors({value})) {
    if (node->is_input()) request.constant_inputs.push_back(node->name);
    for (const Dim& dim : node->op ? node->op->dims() : node->shape) {
      facts().pin_for_next_build(dim);
    }
  }
  throw Respecialise(request);
}

Value Builder::view(Value source, View view) { return add(ViewOp{std::move(view)}, {source}); }

Value Builder::reshape(Value value, const Shape& shape) {
  const bool sound =
      std::ranges::all_of(shape, [&](const Dim& size) { return facts().at_least(size, 0); });
  if (!sound || !require_equal_counts(facts(), shape, value->shape)) {
    fail("cannot reshape {} to {}", facts().describe(value->shape), facts().describe(shape));
  }
  return view(value, View::dense(shape));
}

Value Builder::transpose(Value value, const std::vector<int>& order) {
  std::vector<int> axes;
  axes.reserve(order.size());
  for (const int axis : order) axes.push_back(normalise_axis(axis, value->rank()));
  if (!std::ranges::is_permutation(axes, axes_in_order(value->rank()))) {
    fail("{} is not an order of {} axes", to_string(Shape(order.begin(), order.end())),
         value->rank());
  }
  const View dense = View::dense(value->shape);
  View moved;
  for (const int axis : axes) moved.axes.push_back(dense.axes[axis]);
  return view(value, moved);
}

Value Builder::swap_axes(Value value, int a, int b) {
  std::vector<int> order = axes_in_order(value->rank());
  std::swap(order[normalise_axis(a, value->rank())], order[normalise_axis(b, value->rank())]);
  return transpose(value, order);
}

Value Builder::expand(Value value, const Shape& shape) {
  return view(value, View::broadcast(value->shape, broadcast_shapes(value->shape, shape, facts())));
}

Value Builder::unsqueeze(Value value, int axis) {
  Shape shape = value->shape;
  shape.insert(shape.begin() + normalise_axis(axis, value->rank() + 1), 1);
  return reshape(value, shape);
}

Value Builder::squeeze(Value value, int axis) {
  Shape shape = value->shape;
  const auto place = shape.begin() + normalise_axis(axis, value->rank());
  if (!facts().require_equal(*place, 1)) {
    fail("axis {} of {} is not of size 1", axis, facts().describe(shape));
  }
  shape.erase(place);
  return reshape(value, shape);
}

Value Builder::slice(Value value, int axis, const Dim& start, const Dim& count, int64_t step) {
  axis = normalise_axis(axis, value->rank());
  constexpr size_t kMostPartsSearched = 256;
  const auto* joined = value->as<Concat>();
  if (joined && joined->axis == axis && step == 1 && value->inputs.size() <= kMostPartsSearched) {
    Dim first;
    for (const Value part : value->inputs) {
      if (first == start && part->shape[axis] == count) return part;
      first = first + part->shape[axis];
    }
  }
  Shape shape = value->shape;
  Shape strides = dense_strides(shape);
  const Dim offset = start * strides[axis];
  shape[axis] = count;
  if (count != 1) strides[axis] = strides[axis] * step;
  return view(value, View::strided(shape, strides, offset));
}

Value Builder::concat(const Values& parts, int axis) {
  if (parts.empty()) fail("there is nothing to concatenate");
  return add(Concat{normalise_axis(axis, parts[0]->rank())}, parts);
}

Value Builder::gather(Value data, Value indices, int axis) {
  return add(Gather{normalise_axis(axis, data->rank())}, {data, indices});
}

Value Builder::apply(Function function, const Values& operands) {
  return add(Elementwise{function}, operands);
}

Value Builder::apply(Function function, Value operand, double number) {
  return apply(function, {operand, scalar(operand->type, number)});
}

Value Builder::cast(Value value, DType type) {
  return add(Elementwise{Function::cast, type}, {value});
}

Value Builder::matmul(Value a, Value b) {
  if (a->rank() == 1 && b->rank() > 0) {
    const Value row = matmul(unsqueeze(a, 0), b);
    return squeeze(row, b->rank() == 1 ? -1 : -2);
  }
  if (b->rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  const bool padded_weights =
      b->is_static && b->rank() > 2 && b->shape[0] == 1 && a->rank() >= b->rank();
  return padded_weights ? matmul(a, squeeze(b, 0)) : add(MatMul{}, {a, b});
}

Value Builder::reduce(Reduction reduction, Value value, std::vector<int> axes, bool keep_axes) {
  for (int& axis : axes) axis = normalise_axis(axis, value->rank());
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  if (axes.empty()) return value;
  // The reduced axes move together, to the place of the first, and merge.
  std::vector<int> order;
  Shape merged;
  Shape result;
  for (int axis = 0; axis < value->rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) {
      order.push_back(axis);
      merged.push_back(value->shape[axis]);
      result.push_back(value->shape[axis]);
      continue;
    }
    if (keep_axes) result.emplace_back(1);
    if (axis == axes[0]) {
      order.insert(order.end(), axes.begin(), axes.end());
      merged.emplace_back(1);
    }
    merged[axes[0]] = merged[axes[0]] * value->shape[axis];
  }
  return reshape(add(Reduce{reduction, axes[0]}, {reshape(transpose(value, order), merged)}),
                 result);
}

}  // namespace ingot
