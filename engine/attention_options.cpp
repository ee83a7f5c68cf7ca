// Turns the options into the band, the rule and the operands that the backends read.
#include "engine/attention_options.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "runtime/error.h"

namespace ingot {
namespace {

constexpr std::array<std::string_view, 3> kBackendNames{"reference", "tiled", "split_keys"};

std::optional<cpu::AttentionBackend> backend_named(std::string_view name) {
  if (name.empty() || name == "auto") return std::nullopt;
  const auto* found = std::ranges::find(kBackendNames, name);
  if (found == kBackendNames.end()) {
    fail("expected the backend auto, reference, tiled or split_keys, found \"{}\"", name);
  }
  return static_cast<cpu::AttentionBackend>(found - kBackendNames.begin());
}

// A geometric series down to 2^-8 for a power of two. Further heads take slopes in between.
std::vector<float> default_slopes(int64_t heads) {
  const auto series = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(heads)));
  std::vector<float> slopes(heads);
  for (int64_t head = 0; head < heads; ++head) {
    const double step = head < series ? head + 1.0 : head - series + 0.5;
    slopes[head] = std::exp2(-8 * step / series);
  }
  return slopes;
}

std::vector<float> slopes_of(const AttentionOptions& options) {
  require_count(options.slopes.size(), options.heads, "the slopes");
  if (options.slopes.empty())
    return options.alibi ? default_slopes(options.heads) : std::vector<float>{};
  if (!options.alibi) fail("there are slopes, but ALiBi is off");
  for (const float slope : options.slopes) {
    if (!std::isfinite(slope)) fail("expected finite slopes, found {}", slope);
  }
  return {options.slopes.begin(), options.slopes.end()};
}

std::vector<float> sinks_of(const AttentionOptions& options) {
  require_count(options.sinks.size(), options.heads, "the sinks");
  if (options.sinks.empty() == (options.softmax == SoftmaxKind::sink)) {
    fail("expected sinks with the sink softmax and with no other, found {}", options.sinks.size());
  }
  for (const float sink : options.sinks) {
    if (!(sink < INFINITY)) fail("expected sinks that are finite or -infinity, found {}", sink);
  }
  if (options.softmax == SoftmaxKind::off_by_one) return std::vector<float>(options.heads);
  return {options.sinks.begin(), options.sinks.end()};
}

int64_t window_side(int64_t keys) {
  if (keys < AttentionOptions::kNoLimit) {
    fail("expected a window's side to be -1, for no limit, or more, found {}", keys);
  }
  return keys > 2 * kMostPositions ? AttentionOptions::kNoLimit : keys;
}

}  // namespace

std::string_view name_of(cpu::AttentionBackend backend) {
  return kBackendNames[static_cast<size_t>(backend)];
}

AttentionRule::AttentionRule(const AttentionOptions& options)
    : query({options.heads, options.head_size}, options.query_norm, options.rotary),
      key({options.kv_heads ? options.kv_heads : options.heads, options.head_size},
          options.key_norm, options.rotary),
      value{key.shape().heads, options.value_size ? options.value_size : options.head_size},
      precision(options.device.precision),
      rule_{.scale = options.scale, .softcap = options.softcap},
      bottom_right_(options.bottom_right),
      bias_before_scale_(options.bias_before_scale),
      left_(window_side(options.window_left)),
      right_(window_side(options.window_right)),
      slopes_(slopes_of(options)),
      sinks_(sinks_of(options)),
      backend_(backend_named(options.backend)) {
  require_between(value.size, 1, kLargestHead, "the value size");
  if (options.heads % value.heads != 0) {
    fail("{} heads cannot share {} heads of keys and values", options.heads, value.heads);
  }
  if (!std::isfinite(rule_.scale)) fail("expected a finite scale, found {}", rule_.scale);
  if (rule_.softcap < 0 || (rule_.softcap != 0 && !std::isnormal(rule_.softcap))) {
    fail("expected a positive soft cap, or 0 for none, found {}", rule_.softcap);
  }
  if (rule_.scale == 0) rule_.scale = 1 / std::sqrt(static_cast<double>(options.head_size));
  if (options.causal) right_ = 0;
}

AttentionProblem AttentionRule::problem(int64_t queries, int64_t keys, int64_t diagonal) const {
  constexpr int64_t kUnbounded = AttentionProblem::kUnbounded;
  return {.batch = 1,
          .heads = query.shape().heads,
          .kv_heads = value.heads,
          .queries = queries,
          .keys = keys,
          .head_size = query.shape().size,
          .value_size = value.size,
          .band_low = left_ == AttentionOptions::kNoLimit ? -kUnbounded : diagonal - left_,
          .band_high = right_ == AttentionOptions::kNoLimit ? kUnbounded : diagonal + right_,
          .rule = rule_};
}

AttentionOperands AttentionRule::operands(int64_t diagonal) const {
  return {.bias_scale = bias_before_scale_ ? rule_.scale : 1,
          .slopes = slopes_.empty() ? nullptr : slopes_.data(),
          .diagonal = diagonal,
          .sinks = sinks_.empty() ? nullptr : sinks_.data(),
          .zero_unseen_rows = true};
}

cpu::AttentionBackend AttentionRule::backend_for(const AttentionProblem& problem,
                                                 const cpu::AttentionSetting& setting) const {
  if (!backend_) return cpu::choose_backend(problem, setting);
  const std::string_view reason = cpu::why_declined(*backend_, problem, setting);
  if (!reason.empty()) fail("the backend {} declines: {}", name_of(*backend_), reason);
  return *backend_;
}

}  // namespace ingot
