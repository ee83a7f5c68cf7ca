// Attention on a caller's arrays. Each sequence is a problem of its own, so padding costs nothing.
#pragma once

#include <array>

#include "engine/attention_options.h"
#include "engine/ring_attention.h"
#include "engine/stage_runner.h"
#include "ops/cpu/attention_tiles.h"

namespace ingot {

// A dense [batch, heads, queries, keys], or none. An axis of 1 broadcasts.
template <class T>
struct ScoreArray {
  const T* data = nullptr;
  std::array<int64_t, 4> shape{};
};

// What a sequence has from earlier calls. Its pages have room for this call's keys too.
struct CachedSequence {
  std::span<const int32_t> pages;
  int64_t queries, keys;
};

struct AttentionArguments {
  int64_t batch = 0;
  SequenceLengths queries, keys;
  HeadArray<const float> query, key, value;
  HeadArray<float> result;
  // The rest are optional.
  ScoreArray<float> bias;
  ScoreArray<uint8_t> mask;         // zero hides a key
  std::span<float> log_sum_exp;     // [batch, heads, queries], or [heads, tokens] beside `thd`
  std::span<const int64_t> starts;  // the rotary position of each sequence's first key
  std::span<const CachedSequence> cache;  // K and V then hold only the new positions
  // These two are for a group, whose cache the call keeps itself.
  std::span<const int64_t> ids;  // of each sequence in that cache
  bool replicated = false;       // every rank has all the new positions, and not its share
};

struct AttentionChoice {
  std::string_view backend, arithmetic;
};

// One thread uses it at a time. Nothing is written until all the arguments have passed.
class AttentionCall {
 public:
  // With a group, every rank runs it inside Group::call, on its share of the positions.
  explicit AttentionCall(const AttentionOptions& options, std::shared_ptr<Group> group = {});

  const AttentionRule& rule() const { return rule_; }
  StageRunner& runner() { return runner_; }
  Group* group() const { return split_ ? split_->group.get() : nullptr; }
  SplitCache& split_cache() const { return split_->cache; }

  void run(const AttentionArguments& arguments);
  // How a sequence of the latest call ran.
  AttentionChoice choice(size_t sequence) const;

 private:
  struct Part {
    AttentionProblem problem;
    AttentionOperands operands;
    cpu::AttentionBackend backend;
    HeadRows query_rows, key_rows;
    int64_t padding;  // rows of the result after the last query
    cpu::PagedCache cache;
    Interval shared;  // bytes of the handover
  };

  struct Split {
    Split(std::shared_ptr<Group> given, StageRunner& runner, Precision precision);
    struct Lengths {
      int64_t queries = 0, keys = 0;
    };

    std::shared_ptr<Group> group;
    SplitCache cache;
    RingAttention ring;
    RingWork work;
    std::vector<SplitSequence> uncached;  // of a call without ids
    std::vector<Lengths> lengths;         // of each sequence, over all the ranks
  };

  void place_heads(const AttentionArguments& arguments);
  void place_score_arrays(const AttentionArguments& arguments);
  void place_transformed_heads();
  void choose_backends(std::span<const CachedSequence> cache);
  void run_stages();
  cpu::AttentionTiles tiles_of(const Part& part) const {
    return {part.problem, setting_, part.backend, part.key_rows.count};
  }
  static void clear_padding(const Part& part);

  // In split_call.cpp.
  void run_split(const AttentionArguments& arguments);
  Terms terms_of(const AttentionArguments& arguments) const;
  void add_up_lengths(const AttentionArguments& arguments);
  void require_share(int64_t own, int64_t total, std::string_view what, int64_t sequence) const;
  void cut_parts(const AttentionArguments& arguments);

  AttentionRule rule_;
  StageRunner runner_;
  cpu::AttentionSetting setting_{};
  SequenceRows queries_, keys_;
  std::vector<Part> parts_;
  size_t finished_parts_ = 0;
  PageBuffer transformed_;  // Q and K after their norms and rotary positions
  std::unique_ptr<Split> split_;
};

}  // namespace ingot
