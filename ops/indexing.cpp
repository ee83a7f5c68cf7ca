// Shape rules and reference evaluations of Gather and Scatter.
#include "ops/indexing.h"

#include <algorithm>
#include <array>

#include "ops/element_functions.h"
#include "runtime/error.h"
#include "runtime/view.h"

namespace ingot {
namespace {

Shape selected_shape(Value data, std::span<const Value> indices, int axis, Facts& facts) {
  if (indices.empty()) fail("there are no indices");
  const int end = axis + static_cast<int>(indices.size());
  require_axis(data, axis);
  require_axis(data, end - 1);
  Shape shape;
  for (const Value index : indices) {
    if (index->type != DType::i32 && index->type != DType::i64) {
      fail("expected int32 or int64 indices, found {}", name_of(index->type));
    }
    shape = broadcast_shapes(shape, index->shape, facts);
  }
  shape.insert(shape.begin(), data->shape.begin(), data->shape.begin() + axis);
  shape.insert(shape.end(), data->shape.begin() + end, data->shape.end());
  return shape;
}

// Calls `visit` with each run's position in the selection and in the data, and its length.
template <class Visit>
void for_each_run(const Tensor& data, Tensors indices, int axis, const Tensor& selection,
                  const Visit& visit) {
  const std::span<const int64_t> sizes = data.shape;
  const auto trailing = sizes.subspan(axis + indices.size());
  const int64_t length = element_count(trailing);
  const Shape index_shape(selection.shape.begin() + axis,
                          selection.shape.end() - std::ssize(trailing));
  std::vector<Odometer> readers;
  for (const Tensor& index : indices) {
    readers.emplace_back(View::broadcast(to_shape(index.shape), index_shape), Bindings{});
  }
  int64_t run = 0;
  for (int64_t outer = 0, count = element_count(sizes.first(axis)); outer < count; ++outer) {
    for (int64_t i = 0; i < readers[0].count(); ++i) {
      int64_t row = outer;
      for (size_t k = 0; k < indices.size(); ++k) {
        const int64_t size = sizes[axis + k];
        row = row * size + checked_index(indices[k].get<int64_t>(readers[k].position()), size);
        readers[k].advance();
      }
      visit(run++ * length, row * length, length);
    }
  }
}

}  // namespace

void fail_on_index(int64_t index, int64_t size) {
  fail("index {} is outside an axis of size {}", index, size);
}

std::string Gather::attributes() const { return std::format("axis={}", axis); }

TensorType Gather::infer(const Values& inputs, Facts& facts) const {
  return {inputs.at(0)->type, selected_shape(inputs[0], std::span(inputs).subspan(1), axis, facts)};
}

void Gather::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  const size_t size = size_of(result.type);
  for_each_run(inputs[0], inputs.subspan(1), axis, result,
               [&](int64_t to, int64_t from, int64_t length) {
                 std::copy_n(inputs[0].data + from * size, length * size, result.data + to * size);
               });
}

std::string Scatter::attributes() const {
  static constexpr std::array kNames{"replace", "add", "multiply", "min", "max"};
  return std::format("{} axis={}", kNames[static_cast<size_t>(combine)], axis);
}

TensorType Scatter::infer(const Values& inputs, Facts& facts) const {
  require_same_type(inputs.at(0), inputs.at(1));
  require_shape(inputs[1], selected_shape(inputs[0], std::span(inputs).subspan(2), axis, facts),
                "updates", facts);
  return {inputs[0]->type, inputs[0]->shape};
}

Function Scatter::function() const {
  // With the update first, `cast` keeps it.
  static constexpr std::array kFunctions{Function::cast, Function::add, Function::multiply,
                                         Function::min, Function::max};
  return kFunctions[static_cast<size_t>(combine)];
}

void Scatter::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  const Tensor& updates = inputs[1];
  std::ranges::copy(inputs[0].bytes(), result.data);
  with_wide_type(result.type, [&]<class T>(T) {
    for_each_run(
        result, inputs.subspan(2), axis, updates, [&](int64_t from, int64_t to, int64_t length) {
          for (int64_t i = 0; i < length; ++i) {
            result.set(to + i, apply(function(), updates.get<T>(from + i), result.get<T>(to + i)));
          }
        });
  });
}

}  // namespace ingot
