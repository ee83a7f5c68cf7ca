// Tiled attention: takes strips of rows through chunks of keys, and merges their softmaxes.
#if defined(INGOT_ATTENTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_INL_H
#undef INGOT_ATTENTION_INL_H
#else
#define INGOT_ATTENTION_INL_H
#endif

#include <new>

#include "ops/cpu/simd/attention_mask-inl.h"
#include "ops/cpu/simd/attention_softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// A Chunk does the arithmetic. A row's result depends only on its own query and the keys that it
// sees: keys that its neighbours add weigh exactly zero. So prompts and single steps agree.
template <class Chunk>
class TiledAttention {
 public:
  explicit TiledAttention(const AttentionTask& task)
      : work_(task), chunk_(work_), states_(work_.scratch + work_.layout.states) {}

  // Writes the rows that are not yet written.
  void run(RowSet& written) {
    if (try_rows(written)) return;
    every_key_ = true;
    try_rows(written);
  }

  // Leaves the rows that need skipped keys or a wider arithmetic. Returns whether there are none.
  bool try_rows(RowSet& written) {
    clear_states();
    const Interval keys = keys_of(work_.rows);
    int64_t start = keys.begin / kChunkKeys * kChunkKeys;
    for (; start + kChunkKeys < keys.end; start += kChunkKeys) add_chunk(start, written, false);
    add_chunk(start, written, true);
    return written.count() == work_.rows.size();
  }

  void run_chunk(int64_t chunk, Word* states) {
    states_ = states;
    clear_states();
    RowSet none;
    add_chunk(chunk * kChunkKeys, none, false);
  }

  void merge_chunks(const Word* states, int64_t chunks) {
    clear_states();
    const int64_t count = std::ssize(work_.rows);
    for (int64_t i = 0; i < chunks * count; ++i, states += work_.layout.state_stride) {
      const auto& part = *reinterpret_cast<const SoftmaxState*>(states);
      SoftmaxState& own = state(i % count);
      own.merge(part, work_.task.format.value_width);
      own.skipped = std::max(own.skipped, part.skipped);
    }
    RowSet written;
    write_results({0, count}, written);
    if (written.count() < work_.rows.size()) run(written);
  }

 private:
  SoftmaxState& state(int64_t row) const {
    return *reinterpret_cast<SoftmaxState*>(states_ + row * work_.layout.state_stride);
  }
  void clear_states() {
    for (size_t row = 0; row < work_.rows.size(); ++row) new (&state(row)) SoftmaxState;
  }
  Interval keys_of(std::span<const QueryRow> rows) const {
    if (every_key_) return {work_.problem.keys_from, work_.problem.keys};
    return {rows.front().band.begin, rows.back().band.end};
  }

  // In the last chunk, each strip's results are written at once, while the next strip computes.
  HWY_NOINLINE void add_chunk(int64_t start, RowSet& written, bool is_last) {
    Strip whole{.chunk_start = start, .every_key = every_key_};
    whole.keys = whole.in_chunk(keys_of(work_.rows));
    if (whole.keys.size() > 0) chunk_.prepare(whole);
    const int64_t count = std::ssize(work_.rows);
    const int64_t strips = divide_up(count, kStripRows);
    for (int64_t index = 0; index < strips; ++index) {
      const Interval own = share_of(count, index, strips);
      bool done = true;
      for (int64_t row = own.begin; done && row < own.end; ++row) done = written[row];
      if (done) continue;
      if (is_last) fetch_results(own);
      Strip strip = whole;
      strip.rows = work_.rows.subspan(own.begin, own.size());
      strip.first_row = own.begin;
      strip.keys = strip.in_chunk(keys_of(strip.rows));
      add_strip(strip);
      if (is_last) write_results(own, written);
    }
  }

  HWY_INLINE void add_strip(Strip& strip) {
    const int64_t count = std::ssize(strip.rows);
    if (work_.task.operands.visible && !every_key_) skip_masked_pages(work_.task, strip);
    if (work_.problem.has_bias && !every_key_) {
      const float skipped = skip_hidden_pages(work_.task, strip);
      for (int64_t i = 0; i < count; ++i) {
        state(strip.first_row + i).skipped = std::max(state(strip.first_row + i).skipped, skipped);
      }
    }
    if (strip.keys.size() <= 0) return;
    const StripTotals totals = chunk_.attend(strip);
    const int64_t width = work_.task.format.value_width;
    for (int64_t i = 0; i < count; ++i) {
      state(strip.first_row + i).merge(totals.largest[i], totals.total[i], work_.partial(i), width);
    }
  }

  HWY_INLINE void fetch_results(Interval rows) const {
    const AttentionOperands& operands = work_.task.operands;
    for (const QueryRow& row : work_.rows.subspan(rows.begin, rows.size())) {
      fetch(operands.result + operands.result_strides.at(work_.task.batch, row.head, row.query),
            work_.problem.value_size);
    }
  }

  void write_results(Interval rows, RowSet& written) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      SoftmaxState& own = state(row);
      if (written[row] || (!every_key_ && own.needs_every_key(work_.problem.rule))) continue;
      if (Chunk::kDeclinesRows && !(own.total > 0)) continue;
      written[row] = true;
      if (work_.task.carried) {
        carried_state(work_, row).merge(own, work_.task.format.value_width);
      } else {
        write_result(work_.task, work_.rows[row], own);
      }
    }
  }

  const TaskRows work_;
  Chunk chunk_;
  Word* states_;
  bool every_key_ = false;
};

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
