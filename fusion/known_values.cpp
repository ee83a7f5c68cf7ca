// Reads what constants, Range and Shape nodes hold.
#include "fusion/known_values.h"

#include <cmath>

#include "ops/generators.h"
#include "ops/movement.h"
#include "runtime/reference.h"

namespace ingot {
namespace {

std::optional<View> affine_form_of(const Tensor& tensor) {
  if (tensor.count() == 0) return std::nullopt;
  const auto element = [&](int64_t index) { return tensor.get<int64_t>(index); };
  const auto is_small = [](int64_t x) { return x > -kMaxCoordinate && x < kMaxCoordinate; };
  if (!is_small(element(0))) return std::nullopt;
  const Shape shape = to_shape(tensor.shape);
  Shape strides = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t next = element(shape[axis] == 1 ? 0 : strides[axis].constant_term());
    if (!is_small(next)) return std::nullopt;
    strides[axis] = next - element(0);
  }
  View view = View::strided(shape, strides, element(0));
  Odometer odometer(view, {});
  for (int64_t i = 0; i < odometer.count(); ++i, odometer.advance()) {
    if (element(i) != odometer.position()) return std::nullopt;
  }
  return view;
}

std::vector<Dim> positions_of(const View& view) {
  std::vector<Dim> positions{view.offset};
  for (const Factor& factor : view.flattened()) {
    std::vector<Dim> finer;
    for (const Dim& start : positions) {
      for (int64_t i = 0; i < factor.extent.constant_term(); ++i) {
        finer.push_back(start + factor.stride * i);
      }
    }
    positions = std::move(finer);
  }
  return positions;
}

}  // namespace

std::optional<double> uniform_number(Value value) {
  while (value->as<ViewOp>() != nullptr) value = value->inputs[0];
  if (const auto* range = value->as<Range>()) {
    const View& view = range->view;
    if (!view.offset.is_constant() || !is_broadcast(view.flattened())) return std::nullopt;
    return view.offset.constant_term();
  }
  const Tensor& tensor = value->constant;
  if (!value->is_constant() || tensor.count() == 0) return std::nullopt;
  const auto first = tensor.get<double>(0);
  if (!is_float(tensor.type) && std::abs(first) >= 0x1p53) return std::nullopt;
  for (int64_t i = 1, count = tensor.count(); i < count; ++i) {
    if (tensor.get<double>(i) != first) return std::nullopt;
  }
  return first;
}

std::optional<std::vector<Dim>> known_dims(Value value) {
  const Dim count = value->count();
  if (is_float(value->type) || !count.is_constant() ||
      count.constant_term() > kMaxTrackedElements) {
    return std::nullopt;
  }
  if (count == 0) return std::vector<Dim>{};
  if (const auto* shape = value->as<ShapeOp>()) return shape->values;
  if (const auto* range = value->as<Range>()) return positions_of(range->view);
  // A small value that was not folded may have any amount of work behind it.
  const Value source = value->as<ViewOp>() != nullptr ? value->inputs[0] : value;
  if (!value->is_static || !source->is_constant()) return std::nullopt;
  const Tensor tensor = evaluate_static(value);
  std::vector<Dim> dims(tensor.count());
  for (int64_t i = 0; Dim& dim : dims) dim = tensor.get<int64_t>(i++);
  return dims;
}

std::optional<View> affine_form(Value value) {
  if (value->type != DType::i64 && value->type != DType::i32) return std::nullopt;
  if (const auto* range = value->as<Range>()) return range->view;
  if (value->is_constant()) return affine_form_of(value->constant);
  const Shape zeros(value->shape.size(), 0);
  if (const auto* shape = value->as<ShapeOp>(); shape != nullptr && shape->values.size() == 1) {
    return View::strided(value->shape, zeros, shape->values[0]);
  }
  if (const auto number = uniform_number(value); number && std::abs(*number) < kMaxCoordinate) {
    return View::strided(value->shape, zeros, static_cast<int64_t>(*number));
  }
  return std::nullopt;
}

}  // namespace ingot
