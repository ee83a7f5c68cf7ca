// What is done to a line of scores after their scale: the cap, the gate, the bias, ALiBi and the
// mask.
#if defined(INGOT_ATTENTION_BIAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_BIAS_INL_H
#undef INGOT_ATTENTION_BIAS_INL_H
#else
#define INGOT_ATTENTION_BIAS_INL_H
#endif

#include "ops/cpu/simd/attention_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// Replaces each vector of some keys' scores with `change(scores, its first key, its lanes' count)`.
template <class Change>
HWY_INLINE void change_scores(Word* line, Interval keys, const Change& change) {
  int64_t at = keys.begin;
  for (; at + kLanes <= keys.end; at += kLanes)
    store(change(load(line + at), at, kLanes), line + at);
  if (const int64_t left = keys.end - at; left > 0) {
    hn::StoreN(change(hn::LoadN(kF32, line + at, left), at, left), kF32, line + at, left);
  }
}

// A vector of a bias or a gate, of which `count` lanes exist.
HWY_INLINE Floats load_operand(const float* row, int64_t stride, int64_t at, int64_t count) {
  if (stride == 1) return load_padded(row + at, 0, count);
  std::array<float, kLanes> lanes{};
  for (int64_t i = 0; i < count; ++i) lanes[i] = row[(at + i) * stride];
  return load(lanes.data());
}

// The lanes that a row of a boolean mask hides. A stride that is not 1 is 0.
HWY_INLINE auto hidden_lanes(const uint8_t* row, int64_t stride, int64_t at, int64_t count) {
  constexpr hn::Rebind<uint8_t, decltype(kI32)> kBytes;
  const auto bytes = stride == 0       ? hn::Set(kBytes, *row)
                     : count == kLanes ? hn::LoadU(kBytes, row + at)
                                       : hn::LoadN(kBytes, row + at, count);
  return hn::RebindMask(kF32, hn::Eq(hn::PromoteTo(kI32, bytes), hn::Zero(kI32)));
}

HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats small = decay(size * splat(-2));
  const Floats far = hn::CopySignToAbs((splat(1) - small) / (splat(1) + small), x);
  const Floats near = x * polynomial(x * x, 1, -1.0F / 3, 2.0F / 15, -17.0F / 315);
  return hn::IfThenElse(hn::Lt(size, splat(0.2F)), near, far);
}

inline void cap_scores(float cap, Word* line, Interval keys) {
  change_scores(line, keys, [&](Floats scores, int64_t /*at*/, int64_t /*count*/) INGOT_LAMBDA {
    return splat(cap) * hyperbolic_tangent(scores * splat(1 / cap));
  });
}

inline bool has_bias_terms(const AttentionTask& task) {
  return task.problem.has_gate || task.problem.has_bias || task.operands.slopes != nullptr ||
         task.operands.visible != nullptr;
}

// For keys inside the row's band.
inline void add_bias_terms(const AttentionTask& task, const Strip& strip, const QueryRow& row,
                           Word* line, Interval keys) {
  const AttentionProblem& problem = task.problem;
  const AttentionOperands& operands = task.operands;
  if (problem.has_gate) {
    const float* gates = strip.operand(operands.gate, problem.gate, task.batch, row);
    const int64_t stride = problem.gate.column;
    change_scores(line, keys, [&](Floats scores, int64_t at, int64_t count) INGOT_LAMBDA {
      const Floats gate = load_operand(gates, stride, at, count);
      return hn::IfThenZeroElse(hn::Eq(gate, hn::Zero(kF32)), gate * scores);
    });
  }
  if (problem.has_bias) {
    const float* bias = strip.operand(operands.bias, problem.bias, task.batch, row);
    const int64_t stride = problem.bias.column;
    const Floats scale = splat(operands.bias_scale);
    change_scores(line, keys, [&](Floats scores, int64_t at, int64_t count) INGOT_LAMBDA {
      return hn::MulAdd(load_operand(bias, stride, at, count), scale, scores);
    });
  }
  if (operands.slopes) {
    const Floats slope = splat(operands.slopes[row.head]);
    const int64_t origin = row.query + operands.diagonal - strip.chunk_start;
    change_scores(line, keys, [&](Floats scores, int64_t at, int64_t /*count*/) INGOT_LAMBDA {
      return hn::NegMulAdd(slope, hn::Abs(hn::Iota(kF32, at - origin)), scores);
    });
  }
  if (operands.visible) {
    const uint8_t* mask =
        strip.operand(operands.visible, operands.visible_strides, task.batch, row);
    const int64_t stride = operands.visible_strides.column;
    change_scores(line, keys, [&](Floats scores, int64_t at, int64_t count) INGOT_LAMBDA {
      return hn::IfThenElse(hidden_lanes(mask, stride, at, count), splat(-INFINITY), scores);
    });
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
