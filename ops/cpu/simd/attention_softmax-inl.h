// A row's running softmax: how chunks and the sink join it, and what it gives in the end.
#if defined(INGOT_ATTENTION_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_SOFTMAX_INL_H
#undef INGOT_ATTENTION_SOFTMAX_INL_H
#else
#define INGOT_ATTENTION_SOFTMAX_INL_H
#endif

#include "ops/cpu/simd/attention_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// Lies in `AttentionScratch::state_words` words. The sums are undefined while the total is zero.
struct alignas(kCacheLine) SoftmaxState {
  float largest = -INFINITY;  // score
  float total = 0;            // of the weights, relative to `largest`
  float skipped = -INFINITY;  // the largest bias among the keys that were passed over

  float* sums() { return reinterpret_cast<float*>(this + 1); }
  const float* sums() const { return reinterpret_cast<const float*>(this + 1); }

  // Joins the softmax over further keys. Null sums are zeros.
  HWY_INLINE void merge(float its_largest, float its_total, const float* its_sums, int64_t width) {
    if (its_total == 0) return;
    float* const own = sums();
    const auto theirs = [&](int64_t at) INGOT_LAMBDA {
      return its_sums ? load(its_sums + at) : hn::Zero(kF32);
    };
    if (total == 0) {
      largest = its_largest;
      total = its_total;
      for (int64_t at = 0; at < width; at += kLanes) store(theirs(at), own + at);
      return;
    }
    const float top = std::max(largest, its_largest);
    const Floats kept = decay(splat(largest - top));
    const Floats added = decay(splat(its_largest - top));
    largest = top;
    total = total * hn::GetLane(kept) + its_total * hn::GetLane(added);
    for (int64_t at = 0; at < width; at += kLanes) {
      store(hn::MulAdd(load(own + at), kept, theirs(at) * added), own + at);
    }
  }
  HWY_INLINE void merge(const SoftmaxState& other, int64_t width) {
    merge(other.largest, other.total, other.sums(), width);
  }

  // Whether the row saw only masked keys, so that those which were skipped count too.
  bool needs_every_key(const ScoreRule& rule) const {
    return rule.needs_outside_keys(largest) || largest < skipped / 2;
  }
};

HWY_INLINE void write_result(const AttentionTask& task, const QueryRow& row, SoftmaxState& state) {
  const AttentionProblem& problem = task.problem;
  const AttentionOperands& operands = task.operands;
  if (operands.sinks && operands.sinks[row.head] != -INFINITY) {
    state.merge(operands.sinks[row.head], 1, nullptr, task.format.value_width);
  }
  if (operands.log_sum_exp) {
    operands.log_sum_exp[operands.log_sum_exp_strides.at(task.batch, row.head, row.query)] =
        state.largest + std::log(state.total);
  }
  float* result = operands.result + operands.result_strides.at(task.batch, row.head, row.query);
  if (state.total > 0) {
    const float* sums = state.sums();
    const Floats factor = splat(1 / state.total);
    for_each_vector(problem.value_size,
                    [&](auto part) INGOT_LAMBDA { part.write(part.read(sums) * factor, result); });
  } else {
    const bool zeros = problem.rule.zero_empty_rows || problem.keys == 0 ||
                       (operands.zero_unseen_rows && state.total == 0);
    std::fill_n(result, problem.value_size, zeros ? 0 : NAN);
  }
}

HWY_INLINE SoftmaxState& carried_state(const TaskRows& work, int64_t row, int64_t offset = 0) {
  return *reinterpret_cast<SoftmaxState*>(work.task.carried + offset +
                                          row * work.layout.state_stride);
}

inline void finish_carried(const AttentionTask& task, int64_t copies, int64_t stride) {
  const TaskRows work(task);
  for (int64_t row = 0; row < std::ssize(work.rows); ++row) {
    SoftmaxState& state = carried_state(work, row);
    for (int64_t copy = 1; copy < copies; ++copy) {
      state.merge(carried_state(work, row, copy * stride), task.format.value_width);
    }
    write_result(task, work.rows[row], state);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
