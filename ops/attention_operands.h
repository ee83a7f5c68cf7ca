// Where one attention's numbers lie in the host's memory, and its evaluation in 64-bit arithmetic.
#pragma once

#include "ops/attention_problem.h"

namespace ingot {

// Q, K, V, the bias and the gate are read through the problem's strides.
struct AttentionOperands {
  const float *query, *key, *value;
  const float *bias = nullptr, *gate = nullptr;
  float bias_scale = 1;  // the rule's scale, for a bias that is added before it

  // ALiBi: inside the band, `slopes[head] * |key - query - diagonal|` is taken from each score.
  const float* slopes = nullptr;
  int64_t diagonal = 0;

  // For each head, the score of one more key, whose value is zero. Zeros give an off-by-one
  // softmax.
  const float* sinks = nullptr;

  // Optional. Where it is zero, a score inside the band becomes -infinity, whatever it was.
  const uint8_t* visible = nullptr;
  OperandStrides<int64_t> visible_strides{};  // the column stride is 1 or 0
  // A row whose scores are all -infinity gives zeros. Unlike the rule's, this lets a NaN through.
  bool zero_unseen_rows = false;

  float* result;
  OperandStrides<int64_t> result_strides;  // the column stride is 1
  // Optional. Of each row's scores and its sink, and -infinity for a row with neither.
  float* log_sum_exp = nullptr;
  OperandStrides<int64_t> log_sum_exp_strides{};
};

// The strides of a dense [batch, queries, heads, value_size].
constexpr OperandStrides<int64_t> dense_result(const AttentionProblem& problem) {
  const int64_t row = problem.heads * problem.value_size;
  return {0, problem.queries * row, problem.value_size, row, 1};
}

// The oracle for every other backend. The inputs may have any alignment.
void attend_by_definition(const AttentionProblem& problem, const AttentionOperands& operands,
                          int64_t batch, int64_t head);

}  // namespace ingot
