// Lowers the operators that make values from attributes and sizes, and If.
#include <algorithm>
#include <cmath>

#include "fusion/known_values.h"
#include "loader/call.h"

namespace ingot {
namespace {

Tensor constant_in_attributes(const Call& call) {
  if (const auto* number = call.find<int64_t>("value_int")) {
    return Tensor::of_integers(DType::i64, {}, {number, 1});
  }
  if (const auto* numbers = call.find<std::vector<int64_t>>("value_ints")) {
    return Tensor::of_integers(DType::i64, {std::ssize(*numbers)}, *numbers);
  }
  if (const auto* number = call.find<float>("value_float")) {
    return Tensor::of_numbers(DType::f32, {}, std::vector<double>{*number});
  }
  if (const auto* numbers = call.find<std::vector<float>>("value_floats")) {
    return Tensor::of_numbers(DType::f32, {std::ssize(*numbers)},
                              std::vector<double>(numbers->begin(), numbers->end()));
  }
  return call.required<Tensor>("value");
}

Value carried_constant(Call& call, const Tensor& tensor) {
  call.declare(tensor.type);
  return call.builder.cast(call.builder.constant(tensor), carried_type(tensor.type));
}

Values constant(Call& call) { return {carried_constant(call, constant_in_attributes(call))}; }

Values constant_of_shape(Call& call) {
  const Shape shape = call.dims(0);
  for (const Dim& size : shape) call.require_not_negative(size, "a size");
  const auto* given = call.find<Tensor>("value");
  Tensor element = given ? *given : Tensor::zeros(DType::f32, {});
  call.require_size(element.count(), 1, "the element count of attribute \"value\"");
  element.shape.clear();
  return {call.builder.expand(carried_constant(call, element), shape)};
}

Values shape(Call& call) {
  const Shape& sizes = call.input(0)->shape;
  const int64_t rank = std::ssize(sizes);
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    const int64_t given = call.integer(name, otherwise);
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = std::max(start, bound("end", rank));
  return {call.builder.integers(part_of(sizes, start, end), {end - start})};
}

Values size(Call& call) { return {call.builder.integer(call.input(0)->count())}; }

Value whole_range(Call& call, const Dim& start, const Dim& limit, int64_t step) {
  if (step == 0) fail("delta must not be 0");
  const Dim span = step > 0 ? limit - start : start - limit;
  const Dim stride = step > 0 ? Dim(step) : -Dim(step);
  const Dim length = call.facts.max(span, 0);
  const Dim count = stride == 1 ? length : call.facts.floor_divide(length + stride - 1, stride);
  return call.builder.cast(call.builder.range(start, count, step), call.input(0)->type);
}

// A floating-point bound is often a size that was cast, and then it can stay symbolic.
std::optional<Dim> whole_number(Value value) {
  if (value->count() != 1) return std::nullopt;
  if (const auto number = uniform_number(value)) {
    const bool whole = *number == std::trunc(*number) && std::abs(*number) < kMaxElements;
    return whole ? std::optional<Dim>(static_cast<int64_t>(*number)) : std::nullopt;
  }
  const auto* op = value->as<Elementwise>();
  if (!op || op->function != Function::cast) return std::nullopt;
  const auto dims = known_dims(value->inputs[0]);
  return dims ? std::optional(dims->front()) : std::nullopt;
}

Values range(Call& call) {
  const DType type = call.input(0)->type;
  if (!is_float(type)) {
    return {whole_range(call, call.dim(0), call.dim(1), call.facts.pin(call.dim(2)))};
  }
  const auto whole_start = whole_number(call.input(0));
  const auto whole_limit = whole_number(call.input(1));
  const auto whole_step = whole_number(call.input(2));
  if (whole_start && whole_limit && whole_step) {
    return {whole_range(call, *whole_start, *whole_limit, call.facts.pin(*whole_step))};
  }
  const double start = call.number(0);
  const double step = call.number(2);
  const double count = std::ceil((call.number(1) - start) / step);
  if (step == 0 || !(count <= kMaxElements)) {
    fail("a range from {} to {} by {} has no end in reach", start, call.number(1), step);
  }
  const Value steps = call.builder.range(0, static_cast<int64_t>(std::max(count, 0.0)));
  return {call.add(call.multiply(call.builder.cast(steps, type), step), start)};
}

Values branch(Call& call) {
  call.continue_with(call.number(0) != 0 ? "then_branch" : "else_branch");
  return {};
}

constexpr Operator kOperators[] = {
    {"Constant", constant, 0, 0,
     "value:tensor value_int:int value_ints:ints value_float:float value_floats:floats"},
    {"ConstantOfShape", constant_of_shape, 1, 1, "value:tensor"},
    {"If", branch, 1, 1, "then_branch:graph else_branch:graph", kAnyNumber},
    {"Range", range, 3, 3, "stash_type:int"},
    {"Shape", shape, 1, 1, "start:int end:int"},
    {"Size", size},
};

}  // namespace

Operators source_operators() { return kOperators; }

}  // namespace ingot
