// Counts each backend's tiles, and runs one.
#include "ops/cpu/attention_tiles.h"

namespace ingot::cpu {

AttentionTiles::AttentionTiles(const AttentionProblem& problem, const AttentionSetting& setting,
                               AttentionBackend backend, std::optional<int64_t> new_keys)
    : problem_(problem),
      backend_(backend),
      cached_(setting.cached),
      new_keys_(new_keys.value_or(problem.queries)),
      in_place_(reads_in_place(problem, setting)),
      arithmetic_(choose_arithmetic(problem, setting)),
      // The rows that i8 declines run in i16.
      format_(std::min(arithmetic_, Arithmetic::i16), problem.head_size, problem.value_size),
      rows_(rows_of_key_head(problem)) {
  if (backend == AttentionBackend::split_keys) {
    first_chunk_ = problem.first_key(0) / kChunkKeys;
    pieces_ = std::max<int64_t>(
        divide_up(problem.end_key(problem.queries - 1), kChunkKeys) - first_chunk_, 0);
  } else {
    pieces_ = std::max(divide_up(rows_, most_rows()),
                       std::min(pieces_for_balance(problem, setting), divide_up(rows_, 48)));
  }
}

// Without a cache each block packs the keys again, so blocks are as large as balance allows.
int64_t AttentionTiles::most_rows() const { return cached_ ? 192 : kMaxTaskRows; }

// Where only a head's last piece reads the new keys, it stores them too, which spares a stage.
bool AttentionTiles::appends_in_passing() const {
  if (backend_ != AttentionBackend::split_keys) return cached_ && pieces_ == 1;
  return cached_ && rows_ > 0 && pieces_ > 0 &&
         problem_.keys - new_keys_ >= (first_chunk_ + pieces_ - 1) * kChunkKeys;
}

int64_t AttentionTiles::count(AttentionStage stage) const {
  if (stage == AttentionStage::append) {
    return cached_ && new_keys_ > 0 && !appends_in_passing() ? key_heads() : 0;
  }
  if (rows_ == 0) return 0;
  if (stage == AttentionStage::merge)
    return backend_ == AttentionBackend::split_keys ? key_heads() : 0;
  return backend_ == AttentionBackend::reference ? problem_.batch * problem_.heads
                                                 : key_heads() * pieces_;
}

size_t AttentionTiles::scratch_bytes() const {
  return AttentionScratch(format_, std::min(rows_, most_rows()), cached_).size * sizeof(Word);
}

size_t AttentionTiles::shared_bytes() const {
  return count(AttentionStage::merge) * pieces_ * chunk_words() * sizeof(Word);
}

void AttentionTiles::run(AttentionStage stage, int64_t index, const Memory& memory) const {
  if (backend_ == AttentionBackend::reference) {
    return attend_by_definition(problem_, memory.operands, index / problem_.heads,
                                index % problem_.heads);
  }
  const int64_t head = stage == AttentionStage::attend ? index / pieces_ : index;
  AttentionTask task{.problem = problem_,
                     .operands = memory.operands,
                     .format = format_,
                     .tries_i8 = arithmetic_ == Arithmetic::i8,
                     .reads_in_place = in_place_,
                     .batch = head / problem_.kv_heads,
                     .kv_head = head % problem_.kv_heads,
                     .rows = {0, rows_},
                     .cache = memory.cache,
                     .scratch = memory.scratch,
                     .carried = memory.carried ? memory.carried + head * chunk_words() : nullptr};
  const AttentionRoutines& routines = attention_routines();
  auto* const states = reinterpret_cast<Word*>(memory.shared);
  if (stage == AttentionStage::attend && index % pieces_ == pieces_ - 1 && appends_in_passing()) {
    routines.append(task, new_keys_);
  }
  if (stage == AttentionStage::append) {
    routines.append(task, new_keys_);
  } else if (stage == AttentionStage::merge) {
    routines.merge_chunks(task, states + head * pieces_ * chunk_words(), pieces_);
  } else if (backend_ == AttentionBackend::split_keys) {
    routines.attend_chunk(task, first_chunk_ + index % pieces_, states + index * chunk_words());
  } else {
    // Last rows first: under a causal mask they cost most, and cheap tiles balance best at the end.
    task.rows = share_of(rows_, pieces_ - 1 - index % pieces_, pieces_);
    if (task.carried) task.carried += task.rows.begin * AttentionScratch::state_words(format_);
    routines.attend(task);
  }
}

}  // namespace ingot::cpu
