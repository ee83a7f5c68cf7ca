// Attention by its definition: every score of a row, their softmax, and the weighted sum.
#include "ops/attention_operands.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/cancellation.h"

namespace ingot {
namespace {

float read(const float* base, int64_t index) {
  float value = 0;
  std::memcpy(&value, reinterpret_cast<const char*>(base) + index * sizeof value, sizeof value);
  return value;
}

float score_of(const AttentionProblem& problem, const AttentionOperands& operands, int64_t b,
               int64_t head, int64_t q, int64_t k) {
  if (operands.visible && problem.in_band(q, k) &&
      operands.visible[operands.visible_strides.at(b, head, q, k)] == 0) {
    return -INFINITY;
  }
  double dot = 0;
  for (int64_t c = 0; c < problem.head_size; ++c) {
    dot += double{read(operands.query, problem.query.at(b, head, q) + c)} *
           read(operands.key, problem.key.at(b, problem.kv_head(head), k) + c);
  }
  const float gate = problem.has_gate ? read(operands.gate, problem.gate.at(b, head, q, k)) : 1;
  float bias = problem.has_bias ? read(operands.bias, problem.bias.at(b, head, q, k)) : 0;
  bias *= operands.bias_scale;
  if (operands.slopes) bias -= operands.slopes[head] * std::abs(k - q - operands.diagonal);
  return problem.rule.masked(static_cast<float>(problem.rule.scaled(dot)), problem.in_band(q, k),
                             gate, bias);
}

}  // namespace

void attend_by_definition(const AttentionProblem& problem, const AttentionOperands& operands,
                          int64_t batch, int64_t head) {
  std::vector<double> weights(problem.keys + 1);  // the last is the sink's
  for (int64_t q = 0; q < problem.queries; ++q) {
    throw_if_cancelled();
    for (int64_t k = 0; k < problem.keys; ++k) {
      weights[k] = score_of(problem, operands, batch, head, q, k);
    }
    weights.back() = operands.sinks ? operands.sinks[head] : -INFINITY;
    double largest = -INFINITY;
    for (const double score : weights) largest = std::max(largest, score);
    const double origin = largest == -INFINITY ? 0 : largest;
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - origin);
    if (operands.log_sum_exp) {
      operands.log_sum_exp[operands.log_sum_exp_strides.at(batch, head, q)] =
          static_cast<float>(origin + std::log(total));
    }
    const bool zeroed = problem.rule.zero_empty_rows && !(total > 0);
    for (double& weight : weights) weight = zeroed ? 0 : weight / total;
    for (int64_t c = 0; c < problem.value_size; ++c) {
      double sum = 0;
      for (int64_t k = 0; k < problem.keys; ++k) {
        sum += weights[k] *
               read(operands.value, problem.value.at(batch, problem.kv_head(head), k) + c);
      }
      if (operands.zero_unseen_rows && total == 0) sum = 0;
      operands.result[operands.result_strides.at(batch, head, q) + c] = static_cast<float>(sum);
    }
  }
}

}  // namespace ingot
