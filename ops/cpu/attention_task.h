// What the tiled attention routine is given: some queries, and the pages that hold their keys.
#pragma once

#include <algorithm>

#include "ops/attention_problem.h"
#include "ops/cpu/arithmetic.h"

namespace ingot::cpu {

// One head's keys and values at kPageTokens positions, as the right-hand sides of both products:
// keys [key_words][positions], values [words of positions][value_width], then each position's
// scales.
struct PageFormat {
  static constexpr int64_t kColumnMultiple = 32;

  PageFormat(Arithmetic given, int64_t head_size, int64_t value_size)
      : arithmetic(given),
        key_words(words_for(given, head_size)),
        value_width(round_up(value_size, kColumnMultiple)),
        values(key_words * kPageTokens),
        key_scales(values + words_for(given, kPageTokens) * value_width),
        value_scales(key_scales + kPageTokens),
        size(given == Arithmetic::f32 ? key_scales : value_scales + kPageTokens) {}

  Arithmetic arithmetic;  // f32 or i16
  int64_t key_words, value_width;
  int64_t values, key_scales, value_scales, size;  // in words from the page's start
};

// Calls `visit(page, part)` for each page's part of some positions.
template <class Visit>
void for_each_page(Interval positions, const Visit& visit) {
  for (int64_t begin = positions.begin; begin < positions.end;) {
    const int64_t page = begin / kPageTokens;
    const int64_t end = std::min(positions.end, (page + 1) * kPageTokens);
    visit(page, Interval{begin, end});
    begin = end;
  }
}

// The softmax is merged over chunks of keys that start at multiples of this, whatever the tile.
inline constexpr int64_t kChunkPages = 8;
inline constexpr int64_t kChunkKeys = kChunkPages * kPageTokens;
// The most rows that one call of `multiply` takes.
inline constexpr int64_t kStripRows = 6;

inline constexpr int64_t kMaxTaskRows = kChunkKeys;

// Rows are (query, head) pairs of one key head, so that grouped heads share its reads.
struct AttentionTask {
  const AttentionProblem& problem;
  PageFormat format;
  const float *query, *key, *value, *bias, *gate;
  float* result;
  int64_t batch, kv_head;
  Interval rows;
  // With a cache, position p of this head is in `cache[pages[p / kPageTokens]]`, at the head's
  // place.
  Word* const* cache;
  const int32_t* pages;
  std::byte* scratch;

  Word* cached_page(int64_t page) const { return cache[pages[page]] + kv_head * format.size; }
};

// Where a task's working arrays lie in its scratch memory, in words.
struct AttentionScratch {
  AttentionScratch(const PageFormat& format, int64_t rows, bool cached)
      : query_stride(round_up(format.key_words, kLineWords)),
        keys(take(kPageTokens * query_stride)),
        scores(take(kStripRows * kScoreStride)),
        partial(take(kStripRows * format.value_width)),
        queries(take(rows * query_stride)),
        sums(take(rows * format.value_width)),
        states(take(rows * kStateWords)),
        pages(take(cached ? 0 : kChunkPages * format.size)) {}

  static constexpr int64_t kScoreStride = kChunkKeys + kLineWords;
  static constexpr int64_t kStateWords = 16;
  int64_t size = 0;
  int64_t query_stride, keys, scores, partial, queries, sums, states, pages;

 private:
  int64_t take(int64_t words) {
    const int64_t start = size;
    size += round_up(words, kLineWords);
    return start;
  }
};

}  // namespace ingot::cpu
