// Builds the graph of one MatMul, and runs its kernels.
#include "engine/projection.h"

#include <algorithm>

#include "engine/head_transform.h"
#include "ops/cpu/weight_store.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "runtime/error.h"

namespace ingot {
namespace {

Value add_matrix(Graph& graph, int64_t inputs, const Projection::Piece& piece) {
  const std::span weight = piece.weights.weight;
  if (std::ssize(weight) != piece.outputs * inputs) {
    fail("expected {} x {} values for the weight, found {}", piece.outputs, inputs, weight.size());
  }
  const Tensor borrowed{.shape = {piece.outputs, inputs},
                        .data = reinterpret_cast<std::byte*>(const_cast<float*>(weight.data()))};
  return graph.add(ViewOp{View::strided({inputs, piece.outputs}, {1, inputs})},
                   {graph.add_constant(borrowed)});
}

}  // namespace

Projection::Projection(int64_t inputs, std::initializer_list<Piece> pieces, Precision precision,
                       int threads)
    : input_(graph_.add_input("rows", DType::f32, {graph_.facts.add_symbol("rows", 2), inputs})) {
  Values matrices;
  std::vector<double> biases;
  for (const Piece& piece : pieces) {
    in_context([&] { return piece.name; },
               [&] {
                 matrices.push_back(add_matrix(graph_, inputs, piece));
                 require_count(piece.weights.bias.size(), piece.outputs, "the bias");
               });
    biases.resize(biases.size() + piece.outputs);
    std::ranges::copy(piece.weights.bias, biases.end() - piece.outputs);
  }
  const Value matrix = graph_.add(Concat{1}, matrices);
  const Value bias =
      graph_.add_constant(Tensor::of_numbers(DType::f32, {std::ssize(biases)}, biases));
  graph_.outputs = {graph_.add(MatMul{.has_bias = true}, {input_, matrix, bias})};

  cpu::WeightStore store(threads);
  choice_ = cpu::choose_linear(
      {graph_.outputs[0], precision == Precision::fast ? Precision::high : precision, store, {}});
  for (const auto& kernel : choice_.kernels) kernels_.push_back(kernel.get());
  layout_.emplace(graph_);
  values_.resize(graph_.nodes().size());
}

void Projection::run(StageRunner& runner, int64_t rows, const float* input, float* result) {
  if (rows == 0) return;
  const std::array sequences{Sequence{.bindings = {&rows, 1}}};
  layout_->update(sequences);
  values_[input_->id] = reinterpret_cast<std::byte*>(const_cast<float*>(input));
  values_[graph_.outputs[0]->id] = reinterpret_cast<std::byte*>(result);
  runner.run_kernels(kernels_, sequences, *layout_, values_);
}

}  // namespace ingot
