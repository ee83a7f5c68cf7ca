// What an attention computes, apart from the sizes and arrays of any one call.
#pragma once

#include <optional>
#include <string_view>

#include "engine/head_transform.h"
#include "ops/attention_operands.h"
#include "ops/cpu/attention_backends.h"

namespace ingot {

enum class SoftmaxKind : uint8_t { plain, off_by_one, sink };

struct AttentionOptions {
  static constexpr int64_t kNoLimit = -1;

  int64_t heads = 0, head_size = 0;
  int64_t kv_heads = 0, value_size = 0;  // 0: the same as those
  float scale = 0;                       // 0: 1 / sqrt(head_size)
  float softcap = 0;

  // The mask, the window, ALiBi and rotary positions all count from one diagonal.
  bool bottom_right = false;
  bool causal = false;
  int64_t window_left = kNoLimit, window_right = kNoLimit;

  bool bias_before_scale = false;
  bool alibi = false;
  std::span<const float> slopes;  // optional
  SoftmaxKind softmax = SoftmaxKind::plain;
  std::span<const float> sinks;

  HeadNorm query_norm, key_norm;
  std::optional<RotaryOptions> rotary;

  BackendOptions device;
  std::string_view backend;  // empty to choose for each sequence
};

std::string_view name_of(cpu::AttentionBackend backend);

// The options, checked, with their defaults filled in and their arrays copied.
class AttentionRule {
 public:
  explicit AttentionRule(const AttentionOptions& options);

  // The key on the first query's diagonal, after `earlier_queries` in other calls.
  int64_t diagonal(int64_t queries, int64_t keys, int64_t earlier_queries) const {
    return bottom_right_ ? keys - queries : earlier_queries;
  }
  // These describe one sequence, but for where its arrays lie.
  AttentionProblem problem(int64_t queries, int64_t keys, int64_t diagonal) const;
  AttentionOperands operands(int64_t diagonal) const;
  // Fails with the reason, if the backend that was asked for declines.
  cpu::AttentionBackend backend_for(const AttentionProblem& problem,
                                    const cpu::AttentionSetting& setting) const;

  HeadShape result() const { return {query.shape().heads, value.size}; }

  const HeadTransform query, key;
  const HeadShape value;
  const Precision precision;

 private:
  ScoreRule rule_;
  bool bottom_right_, bias_before_scale_;
  int64_t left_, right_;
  std::vector<float> slopes_, sinks_;
  std::optional<cpu::AttentionBackend> backend_;
};

}  // namespace ingot
