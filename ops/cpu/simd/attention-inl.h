// Tiled attention with a running softmax. Prompts and single steps share its arithmetic.
#if defined(INGOT_ATTENTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_INL_H
#undef INGOT_ATTENTION_INL_H
#else
#define INGOT_ATTENTION_INL_H
#endif

#include <algorithm>
#include <bitset>
#include <span>
#include <utility>

#include "ops/cpu/simd/attention_page-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// Keys are taken in strips of rows by chunks of pages. A row's result depends only on its own
// query and the keys that it sees: keys that its neighbours add weigh exactly zero.
template <Arithmetic kArithmetic>
class TiledAttention {
 public:
  explicit TiledAttention(const AttentionTask& task)
      : task_(task),
        problem_(task.problem),
        format_(task.format),
        layout_(task.format, task.rows.size(), task.cache != nullptr),
        scratch_(reinterpret_cast<Word*>(task.scratch)),
        rows_(reinterpret_cast<Row*>(scratch_ + layout_.states), task.rows.size()),
        multiply_(routines().multiply[static_cast<size_t>(kArithmetic)]) {}

  void run() {
    read_queries();
    for (;; every_key_ = true) {
      sweep_keys();
      if (write_results()) return;
    }
  }

 private:
  static constexpr bool kNarrow = kArithmetic != Arithmetic::f32;
  static constexpr int64_t kKeysPerWord = numbers_per_word(kArithmetic);
  static constexpr int64_t kStep = 2 * kLanes;  // of keys in a product

  struct Row {
    int64_t query, head;
    Interval band;
    float scale;    // from a sum of products to a score
    float largest;  // score so far
    float total;    // of the weights, relative to `largest`
    float skipped;  // the largest bias among the keys that were passed over
    bool written;
  };
  static_assert(sizeof(Row) <= AttentionScratch::kStateWords * sizeof(Word));

  // The part of the current chunk that one strip of rows works on. Keys count from its start.
  struct Strip {
    std::span<Row> rows;
    int64_t first_row;
    Interval keys;
    Interval padded;  // to whole steps
    std::bitset<kChunkPages> masked_pages;
  };

  Word* scores(int64_t row_in_strip) const {
    return scratch_ + layout_.scores + row_in_strip * AttentionScratch::kScoreStride;
  }
  Word* query_words(int64_t row) const {
    return scratch_ + layout_.queries + row * layout_.query_stride;
  }
  float* sums(int64_t row) const { return scratch_ + layout_.sums + row * format_.value_width; }
  Interval in_chunk(Interval keys) const {
    return {std::max<int64_t>(keys.begin - chunk_, 0), std::min(keys.end - chunk_, kChunkKeys)};
  }
  Interval keys_of(const Row& row) const {
    return every_key_ ? Interval{0, problem_.keys} : row.band;
  }
  Interval keys_of(std::span<const Row> rows) const {
    return {keys_of(rows.front()).begin, keys_of(rows.back()).end};
  }
  const float* operand(const float* base, const OperandStrides<int64_t>& strides,
                       const Row& row) const {
    return base + strides.at(task_.batch, row.head, row.query, chunk_);
  }

  void read_queries() {
    const int64_t group = problem_.heads / problem_.kv_heads;
    const int64_t count = std::ssize(rows_);
    // Each head's rows are evenly spaced.
    for (int64_t first = 0; first < std::min(group, count); ++first) {
      const int64_t query = (task_.rows.begin + first) / group;
      const int64_t head = task_.kv_head * group + (task_.rows.begin + first) % group;
      const Rows queries{task_.query + problem_.query.at(task_.batch, head, query),
                         divide_up(count - first, group), problem_.head_size, problem_.query.row};
      float* scales = scores(0);  // not yet in use
      if constexpr (kNarrow)
        encode_i16(queries, query_words(first), group * layout_.query_stride, scales);
      for (int64_t i = 0; i < queries.count; ++i) {
        rows_[first + i * group] = {
            .query = query + i,
            .head = head,
            .band = {problem_.first_key(query + i), problem_.end_key(query + i)},
            .scale = problem_.rule.scale * (kNarrow ? scales[i] : 1)};
        if constexpr (!kNarrow)
          std::copy_n(queries[i], queries.width, query_words(first + i * group));
      }
    }
  }

  void sweep_keys() {
    for (Row& row : rows_) {
      row.largest = row.skipped = -INFINITY;
      row.total = 0;
    }
    std::fill_n(sums(0), rows_.size() * format_.value_width, 0.0F);
    const Interval keys = keys_of(rows_);
    const int64_t strips = divide_up(rows_.size(), kStripRows);
    for (chunk_ = keys.begin / kChunkKeys * kChunkKeys; chunk_ < keys.end; chunk_ += kChunkKeys) {
      find_pages(in_chunk(keys));
      for (int64_t index = 0; index < strips; ++index) {
        const Interval share = share_of(rows_.size(), index, strips);
        Strip strip{.rows = rows_.subspan(share.begin, share.size()), .first_row = share.begin};
        strip.keys = in_chunk(keys_of(strip.rows));
        if (problem_.has_bias && !every_key_) skip_masked_pages(strip);
        if (strip.keys.size() <= 0) continue;
        strip.padded = {strip.keys.begin / kStep * kStep, round_up(strip.keys.end, kStep)};
        attend_strip(strip);
      }
    }
  }

  // Without a cache, the chunk's pages are made here.
  void find_pages(Interval keys) {
    pages_.fill(nullptr);
    for_each_page(keys, [&](int64_t page, Interval part) HWY_ATTR {
      if (task_.cache) {
        pages_[page] = task_.cached_page(chunk_ / kPageTokens + page);
        return;
      }
      Word* made = scratch_ + layout_.pages + page * format_.size;
      store_page(task_, part, chunk_ + part.begin, made);
      pages_[page] = made;
    });
  }

  void skip_masked_pages(Strip& strip) const {
    if (strip.keys.size() <= 0) return;
    Interval live{strip.keys.end, strip.keys.begin};
    for_each_page(strip.keys, [&](int64_t page, Interval part) HWY_ATTR {
      float largest = -INFINITY;
      const float* previous = nullptr;
      for (const Row& row : strip.rows) {
        const float* bias = operand(task_.bias, problem_.bias, row);
        if (std::exchange(previous, bias) == bias) continue;
        for (int64_t key = part.begin; key < part.end; ++key) {
          const float value = bias[key * problem_.bias.column];
          if (!(value <= ScoreRule::kMaskedScore)) {
            live = {std::min(live.begin, part.begin), part.end};
            return;
          }
          largest = std::max(largest, value);
        }
      }
      strip.masked_pages.set(page);
      for (Row& row : strip.rows) row.skipped = std::max(row.skipped, largest);
    });
    strip.keys = live;
  }

  void attend_strip(const Strip& strip) {
    const int64_t count = strip.rows.size();
    multiply_keys(strip);
    // A loop for each stage lets the processor overlap the rows' reductions.
    std::array<float, kStripRows> largest;
    std::array<float, kStripRows> kept;
    std::array<Weights, kStripRows> weights;
    for (int64_t i = 0; i < count; ++i) largest[i] = score(strip, strip.rows[i], scores(i));
    for (int64_t i = 0; i < count; ++i) {
      Row& row = strip.rows[i];
      const float top = std::max(row.largest, largest[i]);
      const Floats origin = splat(top == -INFINITY ? 0 : top);
      kept[i] = row.total == 0 ? 0 : hn::GetLane(decay(splat(row.largest) - origin));
      weights[i] = weigh(strip.padded, origin, scores(i));
      row.total = row.total * kept[i] + weights[i].total;
      row.largest = top;
    }
    if constexpr (kNarrow) {
      for (int64_t i = 0; i < count; ++i) round_weights(strip.padded, weights[i].scale, scores(i));
    }
    multiply_values(strip);
    for (int64_t i = 0; i < count; ++i) {
      const Word* partial = scratch_ + layout_.partial + i * format_.value_width;
      float* sum = sums(strip.first_row + i);
      for (int64_t at = 0, width = format_.value_width; at < width; at += kLanes) {
        Floats added = load(partial + at);
        if constexpr (kNarrow) added = from_integer_bits(added) * splat(weights[i].scale);
        store(hn::MulAdd(load(sum + at), splat(kept[i]), added), sum + at);
      }
    }
  }

  void multiply_keys(const Strip& strip) const {
    for_each_page(strip.padded, [&](int64_t page, Interval part) HWY_ATTR {
      if (strip.masked_pages[page]) {
        for (size_t i = 0; i < strip.rows.size(); ++i) {
          std::fill_n(scores(i) + part.begin, part.size(), 0.0F);
        }
        return;
      }
      multiply_({.rows = std::ssize(strip.rows),
                 .columns = part.size(),
                 .depth = format_.key_words,
                 .a = query_words(strip.first_row),
                 .a_stride = layout_.query_stride,
                 .b = pages_[page] + part.begin % kPageTokens,
                 .b_stride = kPageTokens,
                 .sums = scores(0) + part.begin,
                 .sums_stride = AttentionScratch::kScoreStride,
                 .upcoming = pages_[page]});
    });
  }

  void multiply_values(const Strip& strip) const {
    bool accumulate = false;
    for_each_page(strip.keys, [&](int64_t page, Interval part) HWY_ATTR {
      if (strip.masked_pages[page]) return;
      const int64_t first_word = part.begin / kKeysPerWord;
      const Word* values = pages_[page] + format_.values;
      multiply_({.rows = std::ssize(strip.rows),
                 .columns = format_.value_width,
                 .depth = divide_up(part.end, kKeysPerWord) - first_word,
                 .a = scores(0) + first_word,
                 .a_stride = AttentionScratch::kScoreStride,
                 .b = values + first_word % (kPageTokens / kKeysPerWord) * format_.value_width,
                 .b_stride = format_.value_width,
                 .sums = scratch_ + layout_.partial,
                 .sums_stride = format_.value_width,
                 .accumulate = std::exchange(accumulate, true),
                 .upcoming = values});
    });
  }

  // Calls `visit(first key, its page's scales from there on)` for each step.
  template <class Visit>
  HWY_INLINE void for_each_step(Interval keys, int64_t scales, const Visit& visit) const {
    for (int64_t first = keys.begin; first < keys.end;) {
      const auto page = static_cast<size_t>(first) / kPageTokens;
      const int64_t start = page * kPageTokens;
      const float* of_page = pages_[page] + scales;
      if (first == start && first + kPageTokens <= keys.end) {
#pragma GCC unroll 2
        for (int64_t at = 0; at < kPageTokens; at += kStep) visit(first + at, of_page + at);
        first += kPageTokens;
      } else {
        visit(first, of_page + (first - start));
        first += kStep;
      }
    }
  }

  // A vector of a bias or a gate, of which `count` lanes exist.
  static HWY_INLINE Floats load_operand(const float* from, int64_t stride, int64_t count) {
    if (stride == 1) return load_padded(from, 0, count);
    std::array<float, kLanes> lanes{};
    for (int64_t i = 0; i < std::min(count, kLanes); ++i) lanes[i] = from[i * stride];
    return load(lanes.data());
  }

  static HWY_INLINE auto lanes_within(Interval keys, int64_t at) {
    const auto before = [&](int64_t end) INGOT_LAMBDA {
      return hn::FirstN(kF32, std::clamp<int64_t>(end - at, 0, kLanes));
    };
    return hn::AndNot(before(keys.begin), before(keys.end));
  }

  // ScoreRule, on the scaled products of one vector of keys.
  HWY_NOINLINE Floats apply_rule(const Row& row, int64_t at, Floats scaled) const {
    const ScoreRule& rule = problem_.rule;
    if (rule.softcap != 0) {
      std::array<float, kLanes> lanes;
      store(scaled, lanes.data());
      for (float& lane : lanes) lane = rule.softcap * std::tanh(lane / rule.softcap);
      scaled = load(lanes.data());
    }
    const int64_t count = problem_.keys - chunk_ - at;
    if (count <= 0) return scaled;
    const auto read = [&](const float* base, const OperandStrides<int64_t>& strides) INGOT_LAMBDA {
      return load_operand(operand(base, strides, row) + at * strides.column, strides.column, count);
    };
    Floats inside = scaled;
    if (problem_.has_gate) {
      const Floats gate = read(task_.gate, problem_.gate);
      inside = hn::IfThenZeroElse(hn::Eq(gate, hn::Zero(kF32)), gate * inside);
    }
    if (problem_.has_bias) inside = inside + read(task_.bias, problem_.bias);
    if (!every_key_) return inside;
    const Floats outside = splat(rule.outside);
    return hn::IfThenElse(lanes_within(in_chunk(row.band), at), inside,
                          rule.outside_replaces ? outside : outside + scaled);
  }

  // Turns a row of products into scores, and returns the largest.
  HWY_INLINE float score(const Strip& strip, const Row& row, Word* line) const {
    const Interval seen = in_chunk(keys_of(row));
    const Floats scale = splat(row.scale);
    Floats largest[2] = {splat(-INFINITY), splat(-INFINITY)};
    const auto sweep = [&](const auto& adjust) INGOT_LAMBDA {
      for_each_step(strip.padded, format_.key_scales,
                    [&](int64_t first, const float* scales) INGOT_LAMBDA {
                      const bool at_edge = first < seen.begin || first + kStep > seen.end;
#pragma GCC unroll 4
                      for (int v = 0; v < 2; ++v) {
                        const int64_t at = first + v * kLanes;
                        Floats value = load(line + at);
                        if constexpr (kNarrow)
                          value = from_integer_bits(value) * load(scales + v * kLanes);
                        value = adjust(at, value * scale);
                        if (at_edge)
                          value = hn::IfThenElse(lanes_within(seen, at), value, splat(-INFINITY));
                        largest[v % 2] = hn::Max(value, largest[v % 2]);
                        store(value, line + at);
                      }
                    });
    };
    const bool simple = !problem_.has_gate && problem_.rule.softcap == 0 && !every_key_;
    if (simple && !problem_.has_bias) {
      sweep([](int64_t /*at*/, Floats value) INGOT_LAMBDA { return value; });
    } else if (simple && problem_.bias.column == 1) {
      const float* bias = operand(task_.bias, problem_.bias, row);
      const int64_t keys = problem_.keys - chunk_;
      sweep([&](int64_t at, Floats value)
                INGOT_LAMBDA { return value + load_padded(bias, at, keys); });
    } else {
      sweep([&](int64_t at, Floats value) INGOT_LAMBDA { return apply_rule(row, at, value); });
    }
    return hn::ReduceMax(kF32, hn::Max(largest[0], largest[1]));
  }

  struct Weights {
    float total;
    float scale;  // of their integer codes
  };

  // Turns scores into weights. In i16, each takes on the scale of its key's value.
  HWY_INLINE Weights weigh(Interval keys, Floats origin, Word* line) const {
    constexpr Accuracy kAccuracy = kNarrow ? Accuracy::rough : Accuracy::full;
    Floats total = hn::Zero(kF32);
    Floats scaled_total = total;
    Floats heaviest = total;
    for_each_step(keys, format_.value_scales, [&](int64_t at, const float* scales) INGOT_LAMBDA {
      Floats low = decay<kAccuracy>(load(line + at) - origin);
      Floats high = decay<kAccuracy>(load(line + at + kLanes) - origin);
      total = total + (low + high);
      if constexpr (kNarrow) {
        low = low * load(scales);
        high = high * load(scales + kLanes);
        scaled_total = scaled_total + (low + high);
        heaviest = hn::Max(heaviest, hn::Max(low, high));
      }
      store(low, line + at);
      store(high, line + at + kLanes);
    });
    if constexpr (!kNarrow) return {hn::ReduceSum(kF32, total), 1};
    const float by_total = hn::ReduceSum(kF32, scaled_total) * (1 / kLargestWeightTotal);
    const float by_heaviest = std::max(1e-37F, hn::ReduceMax(kF32, heaviest) * (1 / kLargestI16));
    return {hn::ReduceSum(kF32, total), std::max(by_total, by_heaviest)};
  }

  // In place: the words end up in the first half of the line.
  static HWY_INLINE void round_weights(Interval keys, float scale, Word* line) {
    const Floats factor = splat(1 / scale);
    for (int64_t at = keys.begin; at < keys.end; at += kStep) {
      store(hn::BitCast(kF32, to_i16(load(line + at) * factor, load(line + at + kLanes) * factor)),
            line + (at >> 1));
    }
  }

  // Returns false if some row saw only masked keys, and so needs those that were skipped.
  bool write_results() {
    bool complete = true;
    for (size_t index = 0; index < rows_.size(); ++index) {
      Row& row = rows_[index];
      if (row.written) continue;
      if (!every_key_ &&
          (problem_.rule.needs_outside_keys(row.largest) || row.largest < row.skipped / 2)) {
        complete = false;
        continue;
      }
      row.written = true;
      float* result = task_.result + problem_.result_at(task_.batch, row.head, row.query);
      if (row.total > 0) {
        const float* sum = sums(index);
        const Floats factor = splat(1 / row.total);
        for_each_vector(problem_.value_size, [&](auto part) INGOT_LAMBDA {
          part.write(part.read(sum) * factor, result);
        });
      } else {
        const bool zeros = problem_.rule.zero_empty_rows || problem_.keys == 0;
        std::fill_n(result, problem_.value_size, zeros ? 0 : NAN);
      }
    }
    return complete;
  }

  const AttentionTask& task_;
  const AttentionProblem& problem_;
  const PageFormat format_;
  const AttentionScratch layout_;
  Word* const scratch_;
  const std::span<Row> rows_;
  const Multiply multiply_;
  bool every_key_ = false;
  int64_t chunk_ = 0;  // its first key
  std::array<const Word*, kChunkPages> pages_{};
};

inline void attend(const AttentionTask& task) {
  if (task.format.arithmetic == Arithmetic::f32) return TiledAttention<Arithmetic::f32>(task).run();
  TiledAttention<Arithmetic::i16>(task).run();
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
