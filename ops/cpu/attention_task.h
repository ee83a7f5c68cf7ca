// What the tiled attention routine is given: some queries, and the pages that hold their keys.
#pragma once

#include <algorithm>

#include "ops/attention_operands.h"
#include "ops/cpu/simd/routines.h"

namespace ingot::cpu {

// One head's keys and values at kPageTokens positions, as the right-hand sides of both products:
// keys [key_words][positions], then values [words of positions][value_width].
//
// In i16, each position's two scales follow. A key is stored less its share of the sequence's
// first key, the anchor, so that an offset common to all keys does not use up their bits. The
// shares come next, and last, in the first page, the anchor.
struct PageFormat {
  static constexpr int64_t kColumnMultiple = 32;

  PageFormat(Arithmetic given, int64_t head_size, int64_t value_size)
      : arithmetic(given),
        key_width(round_up(head_size, kColumnMultiple)),
        key_words(words_for(given, head_size)),
        value_width(round_up(value_size, kColumnMultiple)),
        values(key_words * kPageTokens),
        key_scales(values + words_for(given, kPageTokens) * value_width),
        value_scales(key_scales + kPageTokens),
        shares(value_scales + kPageTokens),
        anchor(shares + kPageTokens),
        size(given == Arithmetic::i16 ? anchor + key_width : key_scales) {}

  Arithmetic arithmetic;
  int64_t key_width, key_words, value_width;
  int64_t values, key_scales, value_scales, shares, anchor, size;  // in words from the page's start
};

// Position p lies in `memory[pages[p / kPageTokens]]`, which holds every key head's page in turn.
struct PagedCache {
  Word* const* memory = nullptr;
  const int32_t* pages = nullptr;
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

// Each chunk of keys has a softmax of its own, and these are merged in order. Chunks start at
// multiples of their size, so a result does not depend on how the work was cut up.
inline constexpr int64_t kChunkPages = 8;
inline constexpr int64_t kChunkKeys = kChunkPages * kPageTokens;

inline constexpr int64_t kMaxTaskRows = kChunkKeys;

// Rows are (query, head) pairs of one key head, so that grouped heads share its reads.
struct AttentionTask {
  const AttentionProblem& problem;
  const AttentionOperands& operands;
  PageFormat format;    // f32 or i16
  bool tries_i8;        // for the rows that it suits
  bool reads_in_place;  // in f32, and packs nothing
  int64_t batch, kv_head;
  Interval rows;
  PagedCache cache;
  std::byte* scratch;
  // If not null, each row's softmax joins its state here, and no result is written. A state has
  // `AttentionScratch::state_words`, and is empty while its first cache line is zeros.
  Word* carried = nullptr;

  Word* cached_page(int64_t page) const {
    return cache.memory[cache.pages[page]] + kv_head * format.size;
  }
  Rows keys(int64_t first_row, int64_t count) const {
    return {operands.key + problem.key.at(batch, kv_head, first_row), count, problem.head_size,
            problem.key.row};
  }
  Rows values(int64_t first_row, int64_t count) const {
    return {operands.value + problem.value.at(batch, kv_head, first_row), count, problem.value_size,
            problem.value.row};
  }
};

// Where a task's working arrays lie in its scratch memory, in words.
struct AttentionScratch {
  AttentionScratch(const PageFormat& format, int64_t rows, bool cached)
      : query_stride(round_up(format.key_words, kLineWords)),
        state_stride(state_words(format)),
        keys(take(kPageTokens * format.key_width)),
        scores(take(kStripRows * kScoreStride)),
        partial(take(kStripRows * format.value_width)),
        terms(take(std::max(3 * kChunkKeys, 3 * (format.key_width + format.value_width)))),
        queries(take(rows * query_stride)),
        row_terms(take(rows * kRowWords)),
        states(take(rows * state_stride)),
        pages(take(cached ? 0 : kChunkPages * format.size)) {}

  // Of a row's softmax over some keys: its totals, then its weighted sum of values.
  static int64_t state_words(const PageFormat& format) { return kLineWords + format.value_width; }

  static constexpr int64_t kScoreStride = kChunkKeys + kLineWords;
  static constexpr int64_t kRowWords = 12;
  int64_t size = 0;
  int64_t query_stride, state_stride;
  int64_t keys, scores, partial, terms, queries, row_terms, states, pages;

 private:
  int64_t take(int64_t words) {
    const int64_t start = size;
    size += round_up(words, kLineWords);
    return start;
  }
};

struct AttentionRoutines {
  // Stores the task's K and V in the cache, as the last `new_keys` of the `keys` positions.
  void (*append)(const AttentionTask&, int64_t new_keys);
  void (*attend)(const AttentionTask&);
  // The same in two steps. Each chunk's states are written, `state_words` for each row; then those
  // of consecutive chunks are merged.
  void (*attend_chunk)(const AttentionTask&, int64_t chunk, Word* states);
  void (*merge_chunks)(const AttentionTask&, const Word* states, int64_t chunks);
  // Writes the results of `copies` sets of carried states, which lie `stride` words apart.
  void (*finish)(const AttentionTask&, int64_t copies, int64_t stride);
};

const AttentionRoutines& attention_routines();

}  // namespace ingot::cpu
