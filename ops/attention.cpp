// Shape rule and reference evaluation of Attention.
#include "ops/attention.h"

#include <algorithm>

#include "runtime/error.h"

namespace ingot {
namespace {

OperandStrides<int64_t> bind_strides(const Attention::Strides& strides, Bindings bindings) {
  return {strides.offset.evaluate(bindings), strides.batch.evaluate(bindings),
          strides.head.evaluate(bindings), strides.row.evaluate(bindings),
          strides.column.evaluate(bindings)};
}

}  // namespace

AttentionProblem Attention::bind(Bindings bindings) const {
  constexpr int64_t kUnbounded = AttentionProblem::kUnbounded;
  const auto bound = [&](const std::optional<Dim>& limit, int64_t otherwise) {
    return limit ? std::clamp(limit->evaluate(bindings), -kUnbounded, kUnbounded) : otherwise;
  };
  return {.batch = batch.evaluate(bindings),
          .heads = heads,
          .kv_heads = kv_heads,
          .queries = queries.evaluate(bindings),
          .keys = keys.evaluate(bindings),
          .head_size = head_size,
          .value_size = value_size,
          .query = bind_strides(query, bindings),
          .key = bind_strides(key, bindings),
          .value = bind_strides(value, bindings),
          .bias = bias ? bind_strides(*bias, bindings) : OperandStrides<int64_t>{},
          .gate = gate ? bind_strides(*gate, bindings) : OperandStrides<int64_t>{},
          .has_bias = bias.has_value(),
          .has_gate = gate.has_value(),
          .band_low = bound(band_low, -kUnbounded),
          .band_high = bound(band_high, kUnbounded),
          .rule = rule};
}

std::string Attention::mask_class() const {
  std::string text;
  if (band_low || band_high) text += band_low ? " + window" : " + causal";
  if (bias) text += bias->row == 0 && bias->head == 0 ? " + padding" : " + bias";
  if (gate) text += " + gate";
  return text.empty() ? "none" : text.substr(3);
}

std::vector<Dim> Attention::dims() const {
  std::vector<Dim> all{batch, queries, keys, band_low.value_or(0), band_high.value_or(0)};
  for (const Strides& s : {query, key, value, bias.value_or(Strides{}), gate.value_or(Strides{})}) {
    all.insert(all.end(), {s.offset, s.batch, s.head, s.row, s.column});
  }
  return all;
}

std::string Attention::attributes() const {
  return std::format("heads={}/{} sizes={}/{} has={:d}{:d}{:d}{:d} rule={},{},{},{},{} cache={} {}",
                     heads, kv_heads, head_size, value_size, bias.has_value(), gate.has_value(),
                     band_low.has_value(), band_high.has_value(), rule.scale, rule.softcap,
                     rule.outside, rule.outside_replaces, rule.zero_empty_rows,
                     cache_layer.value_or(-1), to_string(dims()));
}

TensorType Attention::infer(const Values& inputs, Facts&) const {
  require_inputs(inputs, 3 + bias.has_value() + gate.has_value());
  for (const Value input : inputs) {
    if (input->type != DType::f32) fail("expected float32, found {}", name_of(input->type));
  }
  if (kv_heads < 1 || heads % kv_heads != 0) {
    fail("{} heads cannot share {} heads of keys and values", heads, kv_heads);
  }
  return {DType::f32, {batch, queries, heads, value_size}};
}

void Attention::evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const {
  if (cache_layer) fail("attention over a cache has no reference evaluation");
  const AttentionProblem problem = bind(bindings);
  const auto input = [&](size_t index) {
    return reinterpret_cast<const float*>(inputs[index].data);
  };
  const AttentionOperands operands = operands_of(problem, input, result.as<float>());
  for (int64_t b = 0; b < problem.batch; ++b) {
    for (int64_t head = 0; head < heads; ++head) attend_by_definition(problem, operands, b, head);
  }
}

}  // namespace ingot
