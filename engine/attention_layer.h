// Multi-head attention as a layer: projections, the attention call, and a cache for many sequences.
#pragma once

#include <unordered_map>

#include "engine/attention_call.h"
#include "engine/page_numbers.h"
#include "engine/projection.h"

namespace ingot {

struct AttentionLayerOptions {
  AttentionOptions attention;
  int64_t width = 0;
  int64_t source_width = 0;  // of the tokens that give K and V; 0 for self-attention
  int64_t output_width = 0;  // 0: `width`
  LinearWeights query, key, value, output;
};

// Dense rows. The sequences' tokens lie back to back.
struct TokenRows {
  std::span<const float> data;
  int64_t length = 0;                // of every sequence,
  std::span<const int64_t> lengths;  // unless each has its own
};

struct AttentionLayerArguments {
  int64_t batch = 0;
  TokenRows input, source;
  std::span<float> output;
  // The rest are optional.
  std::span<const int64_t> ids;  // under which the cache keeps each sequence
  std::span<const int64_t> starts;
  ScoreArray<float> bias;
  ScoreArray<uint8_t> mask;
  bool replicated = false;  // every rank of a group has all the tokens, and not its share
};

// One thread uses it at a time. A call that fails leaves the cache as it was.
class AttentionLayer {
 public:
  explicit AttentionLayer(const AttentionLayerOptions& options, std::shared_ptr<Group> group = {});

  Group* group() const { return call_.group(); }
  void run(const AttentionLayerArguments& arguments);

  int64_t cached_keys(int64_t id) const;
  void release(int64_t id);

 private:
  struct History {
    std::vector<int32_t> pages;
    int64_t queries = 0, keys = 0;
  };

  void check(const AttentionLayerArguments& arguments);
  void attend(const AttentionLayerArguments& arguments);
  void make_room_in_cache(std::span<const int64_t> ids);

  AttentionCall call_;
  std::optional<Projection> input_, source_, output_;  // no source in self-attention
  SequenceRows queries_, keys_;
  PageBuffer heads_;  // Q, K, V and the attention's result

  std::unordered_map<int64_t, History> histories_;
  PageNumbers page_numbers_;
  std::vector<int64_t> sorted_ids_;
  std::vector<CachedSequence> cached_;
};

}  // namespace ingot
