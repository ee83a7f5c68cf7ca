// One task's rows of queries, and the strips in which they meet a chunk of keys.
#if defined(INGOT_ATTENTION_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_ROWS_INL_H
#undef INGOT_ATTENTION_ROWS_INL_H
#else
#define INGOT_ATTENTION_ROWS_INL_H
#endif

#include <bitset>
#include <span>

#include "ops/cpu/attention_task.h"
#include "ops/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

using RowSet = std::bitset<kMaxTaskRows>;

struct QueryRow {
  int64_t query, head;
  Interval band;
  float scale;   // from a sum of products to a score
  float offset;  // of a score: what the products leave out
};
static_assert(sizeof(QueryRow) <= AttentionScratch::kRowWords * sizeof(Word));

// A task, and its scratch memory.
struct TaskRows {
  explicit TaskRows(const AttentionTask& given)
      : task(given),
        problem(given.problem),
        layout(given.format, given.rows.size(), given.cache.memory != nullptr),
        scratch(reinterpret_cast<Word*>(given.scratch)),
        rows(reinterpret_cast<QueryRow*>(scratch + layout.row_terms), given.rows.size()) {
    const int64_t group = problem.heads / problem.kv_heads;
    int64_t query = task.rows.begin / group;
    int64_t member = task.rows.begin % group;
    for (QueryRow& row : rows) {
      row = {
          query, task.kv_head * group + member, {problem.first_key(query), problem.end_key(query)}};
      if (++member < group) continue;
      member = 0;
      ++query;
    }
  }

  const float* query_of(const QueryRow& row) const {
    return task.operands.query + problem.query.at(task.batch, row.head, row.query);
  }
  Word* query_words(int64_t row) const {
    return scratch + layout.queries + row * layout.query_stride;
  }
  Word* scores(int64_t row_in_strip) const {
    return scratch + layout.scores + row_in_strip * AttentionScratch::kScoreStride;
  }
  Word* partial(int64_t row_in_strip) const {
    return scratch + layout.partial + row_in_strip * task.format.value_width;
  }

  const AttentionTask& task;
  const AttentionProblem& problem;
  const AttentionScratch layout;
  Word* const scratch;
  const std::span<QueryRow> rows;
};

using ChunkPages = std::array<const Word*, kChunkPages>;

// A few rows, and the part of one chunk that they work on. Keys count from the chunk's start.
struct Strip {
  std::span<const QueryRow> rows;
  int64_t first_row;
  int64_t chunk_start;
  bool every_key;  // and not just those in each row's band
  Interval keys;
  ChunkPages pages;  // null where the bias hides a page from all the rows

  Interval in_chunk(Interval all) const {
    return {std::clamp<int64_t>(all.begin - chunk_start, 0, kChunkKeys),
            std::clamp<int64_t>(all.end - chunk_start, 0, kChunkKeys)};
  }
  // A row's part of a bias, a gate or a mask, from the chunk's start.
  template <class T>
  const T* operand(const T* base, const OperandStrides<int64_t>& strides, int64_t batch,
                   const QueryRow& row) const {
    return base + strides.at(batch, row.head, row.query, chunk_start);
  }
};

using StripVectors = RowVectors<kStripRows>;

// The softmax of a strip over one chunk. The weighted sums are in `TaskRows::partial`.
struct StripTotals {
  StripVectors::Results largest;  // score
  StripVectors::Results total;    // of the weights, relative to `largest`
};

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
