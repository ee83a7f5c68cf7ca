// One attention's work on the CPU, cut into tiles. The graph's kernel and a direct call share it.
#pragma once

#include <array>
#include <optional>

#include "ops/cpu/attention_backends.h"
#include "ops/cpu/attention_task.h"

namespace ingot::cpu {

// A stage's tiles may run at once, after those of the stage before.
enum class AttentionStage : uint8_t { append, attend, merge };
inline constexpr std::array kAttentionStages{AttentionStage::append, AttentionStage::attend,
                                             AttentionStage::merge};

// Allocates nothing, but for the reference backend.
class AttentionTiles {
 public:
  // The backend does not decline the problem. With a cache, K and V hold the last `new_keys` of
  // the keys, which by default are as many as the queries.
  AttentionTiles(const AttentionProblem& problem, const AttentionSetting& setting,
                 AttentionBackend backend, std::optional<int64_t> new_keys = {});

  int64_t count(AttentionStage stage) const;
  size_t scratch_bytes() const;  // for each thread
  size_t shared_bytes() const;   // that pass from stage to stage
  int64_t page_words() const { return problem_.kv_heads * format_.size; }

  // Both pieces of memory start on a cache line.
  struct Memory {
    const AttentionOperands& operands;
    PagedCache cache;
    std::byte *shared, *scratch;
    Word* carried = nullptr;  // the states of every key head's rows in turn; see AttentionTask
  };
  void run(AttentionStage stage, int64_t index, const Memory& memory) const;

 private:
  int64_t key_heads() const { return problem_.batch * problem_.kv_heads; }
  int64_t most_rows() const;
  bool appends_in_passing() const;
  int64_t chunk_words() const { return rows_ * AttentionScratch::state_words(format_); }

  const AttentionProblem& problem_;
  AttentionBackend backend_;
  bool cached_;
  int64_t new_keys_;
  bool in_place_;
  Arithmetic arithmetic_;
  PageFormat format_;
  int64_t rows_;  // of each key head
  int64_t first_chunk_ = 0;
  int64_t pieces_ = 0;  // of each key head: blocks of rows, or chunks of keys
};

}  // namespace ingot::cpu
