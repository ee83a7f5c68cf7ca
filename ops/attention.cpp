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

// The softmax of one query's scores over all keys.
std::vector<double> weights_of(const Attention& op, const AttentionProblem& problem, Tensors inputs,
                               int64_t b, int64_t head, int64_t q) {
  std::vector<double> weights(problem.keys);
  double largest = -INFINITY;
  for (int64_t k = 0; k < problem.keys; ++k) {
    double dot = 0;
    for (int64_t c = 0; c < problem.head_size; ++c) {
      dot += inputs[0].get<double>(problem.query.at(b, head, q) + c) *
             inputs[1].get<double>(problem.key.at(b, problem.kv_head(head), k) + c);
    }
    const auto read = [&](size_t input, const OperandStrides<int64_t>& strides) {
      return static_cast<float>(inputs[input].get<double>(strides.at(b, head, q, k)));
    };
    weights[k] =
        problem.rule.masked(static_cast<float>(problem.rule.scaled(dot)), problem.in_band(q, k),
                            op.gate ? read(op.gate_input(), problem.gate) : 1,
                            op.bias ? read(Attention::kBiasInput, problem.bias) : 0);
    largest = std::max(largest, weights[k]);
  }
  double sum = 0;
  for (double& weight : weights) sum += weight = std::exp(weight - largest);
  const bool zeroed = problem.rule.zero_empty_rows && std::isnan(sum);
  for (double& weight : weights) weight = zeroed ? 0 : weight / sum;
  return weights;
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
  for (int64_t b = 0; b < problem.batch; ++b) {
    for (int64_t head = 0; head < heads; ++head) {
      for (int64_t q = 0; q < problem.queries; ++q) {
        const std::vector<double> weights = weights_of(*this, problem, inputs, b, head, q);
        for (int64_t c = 0; c < value_size; ++c) {
          double sum = 0;
          for (int64_t k = 0; k < problem.keys; ++k) {
            const int64_t at = problem.value.at(b, problem.kv_head(head), k) + c;
            sum += weights[k] * inputs[2].get<double>(at);
          }
          result.set(problem.result_at(b, head, q) + c, sum);
        }
      }
    }
  }
}

}  // namespace ingot
