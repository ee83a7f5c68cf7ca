// Attention over one chunk of pages, in f32 or i16.
#if defined(INGOT_ATTENTION_CHUNK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_CHUNK_INL_H
#undef INGOT_ATTENTION_CHUNK_INL_H
#else
#define INGOT_ATTENTION_CHUNK_INL_H
#endif

#include "ops/cpu/simd/attention_mask-inl.h"
#include "ops/cpu/simd/attention_page-inl.h"
#include "ops/cpu/simd/attention_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

template <Arithmetic kArithmetic, class Products>
class PagedChunk {
 public:
  static constexpr bool kDeclinesRows = false;

  explicit PagedChunk(const TaskRows& work)
      : work_(work),
        task_(work.task),
        key_scales_(work.scratch + work.layout.terms),
        value_scales_(key_scales_ + kChunkKeys),
        shares_(value_scales_ + kChunkKeys) {}

  // Finds the pages of the chunk's keys. Without a cache, they are made here, if they are read.
  void prepare(Strip& whole) {
    if (!std::exchange(has_queries_, true)) read_queries();
    const PageFormat& format = task_.format;
    for_each_page(whole.keys, [&](int64_t index, Interval part) HWY_ATTR {
      Word* page = work_.scratch + work_.layout.pages + index * format.size;
      if (task_.cache.memory) {
        page = task_.cached_page(whole.chunk_start / kPageTokens + index);
      } else if (!task_.reads_in_place) {
        store_page(task_, part, whole.chunk_start + part.begin, page);
      }
      whole.pages[index] = page;
      if constexpr (kNarrow) {
        for (int64_t at = 0; at < kPageTokens; at += kLanes) {
          const int64_t key = index * kPageTokens + at;
          store(load(page + format.key_scales + at), key_scales_ + key);
          store(load(page + format.value_scales + at), value_scales_ + key);
          store(load(page + format.shares + at), shares_ + key);
        }
      }
    });
  }

  // A loop for each stage lets the processor overlap the rows.
  HWY_NOINLINE StripTotals attend(const Strip& strip) const {
    const int64_t count = std::ssize(strip.rows);
    const Interval padded = whole_steps(strip.keys);
    Products::multiply_keys(work_, task_.format, strip);
    StripVectors largest;
    for (int64_t i = 0; i < count; ++i)
      largest.of_row[i] = score(strip, strip.rows[i], work_.scores(i));
    StripTotals totals{.largest = largest.maxima()};
    Weights weights{};
    for (int64_t i = 0; i < count; ++i) weigh(padded, totals.largest[i], i, weights);
    totals.total = weights.total.sums();
    if constexpr (kNarrow) {
      const StripVectors::Results scales = round_weights(padded, count, weights);
      Products::multiply_values(work_, task_.format, strip);
      const int64_t width = task_.format.value_width;
      for (int64_t i = 0; i < count; ++i) {
        Word* const sums = work_.partial(i);
        for (int64_t at = 0; at < width; at += kLanes) {
          store(from_integer_bits(load(sums + at)) * splat(scales[i]), sums + at);
        }
      }
    } else {
      Products::multiply_values(work_, task_.format, strip);
    }
    return totals;
  }

 private:
  static constexpr bool kNarrow = kArithmetic != Arithmetic::f32;

  void read_queries() const {
    const AttentionProblem& problem = work_.problem;
    const int64_t group = problem.heads / problem.kv_heads;
    const int64_t count = std::ssize(work_.rows);
    float* const scales = work_.scores(0);  // not yet in use
    float* const offsets = work_.scores(1);
    // Each head's rows are evenly spaced.
    for (int64_t first = 0; first < std::min(group, count); ++first) {
      const Rows queries{work_.query_of(work_.rows[first]), divide_up(count - first, group),
                         problem.head_size, problem.query.row};
      if constexpr (kNarrow) {
        multiply_by_anchor(queries, Anchor(task_).key, offsets);
        encode_i16(queries, work_.query_words(first), group * work_.layout.query_stride, scales);
      }
      for (int64_t i = 0; i < queries.count; ++i) {
        QueryRow& row = work_.rows[first + i * group];
        row.scale = problem.rule.scale * (kNarrow ? scales[i] : 1);
        if constexpr (kNarrow) {
          row.offset = problem.rule.scale * offsets[i];
        } else {
          std::copy_n(queries[i], queries.width, work_.query_words(first + i * group));
        }
      }
    }
  }

  // Turns a line of products into scores, and returns each lane's largest.
  HWY_INLINE Floats score(const Strip& strip, const QueryRow& row, Word* line) const {
    const Interval padded = whole_steps(strip.keys);
    const Interval band = band_in(strip, row);
    const auto scaled = [line, scale = splat(row.scale), offset = splat(row.offset),
                         scales = key_scales_, shares = shares_](int64_t at) INGOT_LAMBDA {
      if constexpr (!kNarrow) return load(line + at) * scale;
      return hn::MulAdd(from_integer_bits(load(line + at)) * load(scales + at), scale,
                        load(shares + at) * offset);
    };
    const ScoreRule& rule = work_.problem.rule;
    if (rule.softcap == 0 && !strip.every_key && !has_bias_terms(task_)) {
      return write_seen_scores(line, padded, band, scaled);
    }
    const Interval seen = strip.every_key ? strip.keys : band;
    for (int64_t at = padded.begin; at < padded.end; at += kLanes) store(scaled(at), line + at);
    if (rule.softcap != 0) cap_scores(rule.softcap, line, seen);
    add_bias_terms(task_, strip, row, line, band);
    if (strip.every_key) mask_outside_band(rule, line, seen, band);
    return write_seen_scores(line, padded, seen,
                             [line](int64_t at) INGOT_LAMBDA { return load(line + at); });
  }

  // The last two are of the weights times their values' scales.
  struct Weights {
    StripVectors total, scaled_total, heaviest;
  };

  // Turns a line of scores into weights. In i16, each takes on the scale of its key's value.
  HWY_INLINE void weigh(Interval keys, float largest, int64_t row, Weights& weights) const {
    constexpr Accuracy kAccuracy = kNarrow ? Accuracy::rough : Accuracy::full;
    Word* const line = work_.scores(row);
    const float* const scales = value_scales_;
    const Floats origin = splat(largest == -INFINITY ? 0 : largest);
    Floats total = hn::Zero(kF32);
    Floats scaled_total = total;
    Floats heaviest = total;
    for (int64_t at = keys.begin; at < keys.end; at += kKeyStep) {
      Floats low = decay<kAccuracy>(load(line + at) - origin);
      Floats high = decay<kAccuracy>(load(line + at + kLanes) - origin);
      total = total + (low + high);
      if constexpr (kNarrow) {
        low = low * load(scales + at);
        high = high * load(scales + at + kLanes);
        scaled_total = scaled_total + (low + high);
        heaviest = hn::Max(heaviest, hn::Max(low, high));
      }
      store(low, line + at);
      store(high, line + at + kLanes);
    }
    weights.total.of_row[row] = total;
    if constexpr (kNarrow) {
      weights.scaled_total.of_row[row] = scaled_total;
      weights.heaviest.of_row[row] = heaviest;
    }
  }

  // In place: the words end up in the first half of each line. Returns the rows' scales.
  HWY_INLINE StripVectors::Results round_weights(Interval keys, int64_t count,
                                                 const Weights& weights) const {
    StripVectors::Results scales = weights.scaled_total.sums();
    StripVectors::Results factors = weights.heaviest.maxima();
    for (size_t at = 0; at < scales.size(); at += kLanes) {
      const Floats by_total = load(&scales[at]) * splat(1 / kLargestWeightTotal);
      const Floats by_heaviest = at_least(load(&factors[at]) * splat(1 / kLargestI16), 1e-37F);
      const Floats scale = hn::IfThenElse(hn::Lt(by_total, by_heaviest), by_heaviest, by_total);
      store(scale, &scales[at]);
      store(splat(1) / scale, &factors[at]);
    }
    for (int64_t i = 0; i < count; ++i) {
      Word* const line = work_.scores(i);
      const Floats factor = splat(factors[i]);
      for (int64_t at = keys.begin; at < keys.end; at += kKeyStep) {
        const auto codes = to_i16(load(line + at) * factor, load(line + at + kLanes) * factor);
        store(hn::BitCast(kF32, codes), line + (at >> 1));
      }
    }
    return scales;
  }

  const TaskRows& work_;
  const AttentionTask& task_;
  float *const key_scales_, *const value_scales_, *const shares_;  // of the chunk's keys
  bool has_queries_ = false;
};

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
