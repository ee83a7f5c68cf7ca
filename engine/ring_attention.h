// Attention over a cache that is split between the ranks of a group.
#pragma once

#include "engine/group.h"
#include "engine/held_keys.h"
#include "engine/stage_runner.h"
#include "ops/cpu/attention_tiles.h"

namespace ingot {

// Every rank has the same list of these.
struct RingSequence {
  const SplitSequence* cache;  // which counts the new positions already
  int64_t first_seen;          // no rank's query sees an earlier position
};

// Some consecutive queries of this rank's, and the keys that it adds to the cache beside them.
struct RingPiece {
  size_t sequence;           // pieces come in the order of their sequences and positions
  AttentionProblem problem;  // its keys are positions in the whole sequence
  AttentionOperands operands;
  Interval new_slots;  // where the rows of K and V go, from row 0 on
};

struct RingWork {
  int layer = 0;
  int64_t kv_heads = 0, head_size = 0, value_size = 0;
  // If every rank has the same queries, the keys stay where they are, and the softmaxes travel.
  bool replicated = false;
  std::vector<RingSequence> sequences;
  std::vector<RingPiece> pieces;
};

// The runner's workspace holds this rank's pages.
class RingAttention {
 public:
  RingAttention(Group& group, StageRunner& runner, Precision precision)
      : group_(group), runner_(runner), precision_(precision) {}

  void run(const RingWork& work);  // inside Group::together

 private:
  cpu::AttentionSetting setting() const;
  int64_t page_words() const { return work_->kv_heads * format_->size; }
  int64_t state_words() const { return cpu::AttentionScratch::state_words(*format_); }
  cpu::Word* own_states(size_t piece) const;
  cpu::PagedCache own_cache(size_t sequence) const;

  void make_room();
  void store_keys();
  void go_round();
  int64_t pages_sent_by(int rank) const;
  void load_own_pages();
  void attend_to_keys_of(int rank);
  void find_pages_of(int rank);
  void attend_to_parts(size_t index);
  void write_results(cpu::Word* states, int64_t copies);

  Group& group_;
  StageRunner& runner_;
  Precision precision_;

  const RingWork* work_ = nullptr;
  std::optional<cpu::PageFormat> format_;
  PageBuffer states_;                  // each row's softmax over the keys so far
  std::vector<int64_t> state_starts_;  // in words, for each piece and for the end
  std::vector<cpu::Word*> pages_;      // to send, or that have come
  std::vector<int32_t> counting_;
  std::vector<cpu::PagedCache> caches_;       // by sequence, of the rank in hand
  std::vector<std::vector<HeldKeys>> parts_;  // by piece, of the rank in hand
  std::vector<size_t> shared_starts_;         // in bytes of the handover, by piece
};

}  // namespace ingot
