// Which keys a row sees: its band, and the pages that its bias or its mask hides.
#if defined(INGOT_ATTENTION_MASK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_MASK_INL_H
#undef INGOT_ATTENTION_MASK_INL_H
#else
#define INGOT_ATTENTION_MASK_INL_H
#endif

#include <utility>

#include "ops/cpu/simd/attention_bias-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// Narrows a strip to the pages that some row's bias leaves visible. Returns the largest bias among
// the keys that are passed over.
inline float skip_hidden_pages(const AttentionTask& task, Strip& strip) {
  const OperandStrides<int64_t>& strides = task.problem.bias;
  float skipped = -INFINITY;
  Interval live{kChunkKeys, 0};
  for_each_page(strip.keys, [&](int64_t page, Interval part) HWY_ATTR {
    float largest = -INFINITY;
    const float* previous = nullptr;
    for (const QueryRow& row : strip.rows) {
      const float* bias = strip.operand(task.operands.bias, strides, task.batch, row);
      if (std::exchange(previous, bias) == bias) continue;
      for (int64_t key = part.begin; key < part.end; ++key) {
        const float value = bias[key * strides.column] * task.operands.bias_scale;
        if (!(value <= ScoreRule::kMaskedScore)) {
          live = {std::min(live.begin, part.begin), part.end};
          return;
        }
        largest = std::max(largest, value);
      }
    }
    strip.pages[page] = nullptr;
    skipped = std::max(skipped, largest);
  });
  strip.keys = live;
  return skipped;
}

// Narrows a strip to the pages of which some row's boolean mask shows a key.
inline void skip_masked_pages(const AttentionTask& task, Strip& strip) {
  const OperandStrides<int64_t>& strides = task.operands.visible_strides;
  Interval live{kChunkKeys, 0};
  for_each_page(strip.keys, [&](int64_t page, Interval part) HWY_ATTR {
    for (const QueryRow& row : strip.rows) {
      const uint8_t* mask = strip.operand(task.operands.visible, strides, task.batch, row);
      for (int64_t at = part.begin; at < part.end; at += kLanes) {
        const int64_t count = std::min(kLanes, part.end - at);
        if (hn::AllTrue(kF32, hidden_lanes(mask, strides.column, at, count))) continue;
        live = {std::min(live.begin, part.begin), part.end};
        return;
      }
    }
    strip.pages[page] = nullptr;
  });
  strip.keys = live;
}

// The part of the strip's keys that lies in a row's band. It is never reversed.
HWY_INLINE Interval band_in(const Strip& strip, const QueryRow& row) {
  const Interval band = strip.in_chunk(row.band);
  const int64_t begin = std::clamp(band.begin, strip.keys.begin, strip.keys.end);
  return {begin, std::clamp(band.end, begin, strip.keys.end)};
}

inline void mask_outside_band(const ScoreRule& rule, Word* line, Interval keys, Interval band) {
  for (const Interval side : {Interval{keys.begin, band.begin}, Interval{band.end, keys.end}}) {
    change_scores(line, side, [&](Floats scores, int64_t /*at*/, int64_t /*count*/) INGOT_LAMBDA {
      return rule.outside_replaces ? splat(rule.outside) : splat(rule.outside) + scores;
    });
  }
}

// Writes `score(at)` over pairs of vectors, and -infinity for the keys not seen. Returns each
// lane's largest score.
template <class Score>
HWY_INLINE Floats write_seen_scores(Word* line, Interval padded, Interval seen,
                                    const Score& score) {
  constexpr int64_t kPair = 2 * kLanes;
  Floats even = splat(-INFINITY);
  Floats odd = even;
  int64_t at = padded.begin;
  const auto write_until = [&](int64_t end, const auto& get) INGOT_LAMBDA {
    for (; at < end; at += kPair) {
      const Floats low = get(at);
      const Floats high = get(at + kLanes);
      even = hn::Max(low, even);
      odd = hn::Max(high, odd);
      store(low, line + at);
      store(high, line + at + kLanes);
    }
  };
  const auto at_edge = [&](int64_t first) INGOT_LAMBDA {
    return hn::IfThenElse(lanes_within(seen, first), score(first), splat(-INFINITY));
  };
  write_until(seen.begin, at_edge);
  write_until(seen.end - kPair + 1, score);
  write_until(padded.end, at_edge);
  return hn::Max(even, odd);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
