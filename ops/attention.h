// The Attention operator.
#pragma once

#include <optional>

#include "ops/attention_operands.h"
#include "ops/definition.h"

namespace ingot {

// Inputs, all f32: Q, K and V; then the bias and the gate, if present. Each is read through its
// strides, whatever its shape, so Q, K and V are often one tensor.
// The result is [batch, queries, heads, value_size]. ScoreRule says what is computed.
struct Attention {
  static constexpr std::string_view kName = "Attention";
  using Strides = OperandStrides<Dim>;

  Dim batch, queries, keys;
  int64_t heads = 1, kv_heads = 1, head_size = 0, value_size = 0;
  Strides query, key, value;
  std::optional<Strides> bias, gate;
  std::optional<Dim> band_low, band_high;  // of key - query, inclusive
  ScoreRule rule;
  // With a cache, the batch is 1, and K and V hold only the last `queries` of the `keys` positions,
  // from row 0 on. The kernel stores them in this layer of the sequence's pages, where the earlier
  // ones are. Layers are numbered from 0. There is then no reference evaluation.
  std::optional<int> cache_layer;

  static constexpr size_t kBiasInput = 3;
  size_t gate_input() const { return bias ? 4 : 3; }
  AttentionProblem bind(Bindings bindings) const;  // allocates nothing
  // `input(index)` gives the address of each of the node's inputs.
  template <class Input>
  AttentionOperands operands_of(const AttentionProblem& problem, const Input& input,
                                float* result) const {
    return {.query = input(0),
            .key = input(1),
            .value = input(2),
            .bias = bias ? input(kBiasInput) : nullptr,
            .gate = gate ? input(gate_input()) : nullptr,
            .result = result,
            .result_strides = dense_result(problem)};
  }
  std::string mask_class() const;  // "none", "causal + padding", ...

  std::string attributes() const;
  std::vector<Dim> dims() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

}  // namespace ingot
