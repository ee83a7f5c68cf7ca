// Attention on the caller's arrays.
#pragma once

#include "ingot/cpp/group.h"
#include "ingot/cpp/model.h"
#include "ingot/cpp/rotary.h"

namespace ingot {
inline namespace v1 {

// The corner of the scores through which the diagonal runs. The causal mask, the window, ALiBi and
// the queries' rotary positions all count from it.
enum class Alignment { top_left = INGOT_TOP_LEFT, bottom_right = INGOT_BOTTOM_RIGHT };

enum class Softmax {
  plain = INGOT_SOFTMAX_PLAIN,
  off_by_one = INGOT_SOFTMAX_OFF_BY_ONE,  // adds 1 to the denominator
  sink = INGOT_SOFTMAX_SINK,              // adds exp(sinks[head])
};

enum class Norm {
  none = INGOT_NORM_NONE,
  rms = INGOT_NORM_RMS,
  layer = INGOT_NORM_LAYER,
  l2 = INGOT_NORM_L2,
};

struct HeadNorm {
  Norm kind = Norm::none;
  float epsilon = 1e-6F;
  std::vector<float> weight{}, bias{};  // optional: one for each channel of a head
};

struct AttentionOptions {
  int64_t heads = 0, head_size = 0;
  int64_t kv_heads = 0, value_size = 0;  // 0: the same as those
  float scale = 0;                       // 0: 1 / sqrt(head_size)
  float softcap = 0;
  Alignment alignment = Alignment::top_left;
  bool causal = false;
  ingot_window window{-1, -1};  // the keys seen on the diagonal's left and right; -1: all
  bool bias_before_scale = false;
  bool alibi = false;
  std::vector<float> slopes{};  // empty for the usual ones
  Softmax softmax = Softmax::plain;
  std::vector<float> sinks{};
  HeadNorm query_norm{}, key_norm{};
  std::optional<RotaryOptions> rotary{};  // follows the norms
  Precision precision = Precision::high;
  int threads = 0;               // 0: as many as this process may use
  std::string backend = "auto";  // or "tiled", "split_keys" or "reference"
};

struct AttentionArguments {
  size_t batch = 1;
  Lengths queries, keys;
  StridedHeads<const float> query, key, value;
  StridedHeads<float> result;  // overlaps no input; padding and rows that see no key get zeros
  // The rest are optional.
  PerScore<float> bias{};
  PerScore<uint8_t> mask{};      // 0 hides a key
  Span<float> log_sum_exp{};     // [batch, heads, queries]; [heads, tokens] if the result is `thd`
  Span<const int64_t> starts{};  // the rotary position of each sequence's first key
};

struct AttentionChoice {
  std::string_view backend, arithmetic;
};

namespace detail {

inline ingot_head_norm raw(const HeadNorm& norm) {
  return {static_cast<ingot_norm_kind>(norm.kind), norm.epsilon, raw(norm.weight), raw(norm.bias)};
}

// The result points to `options`, and to `rotary`, which this fills in.
inline ingot_attention_options raw(const AttentionOptions& options, ingot_rotary_options& rotary) {
  if (options.rotary) rotary = raw(*options.rotary);
  return {options.heads,
          options.head_size,
          options.kv_heads,
          options.value_size,
          options.scale,
          options.softcap,
          static_cast<ingot_alignment>(options.alignment),
          options.causal,
          &options.window,
          options.bias_before_scale,
          options.alibi,
          raw(options.slopes),
          static_cast<ingot_softmax>(options.softmax),
          raw(options.sinks),
          raw(options.query_norm),
          raw(options.key_norm),
          options.rotary ? &rotary : nullptr,
          static_cast<ingot_precision>(options.precision),
          options.threads,
          options.backend.c_str()};
}

}  // namespace detail

class Attention {
 public:
  // With a group, every rank makes each call, on its share of the positions.
  explicit Attention(const AttentionOptions& options, const Group& group = {}) {
    ingot_rotary_options rotary{};
    const ingot_attention_options raw = detail::raw(options, rotary);
    handle_ =
        detail::create(ingot_attention_free, ingot_attention_create_split, &raw, group.handle());
  }

  // Throws the reason if a backend that was chosen by name declines a sequence.
  void run(const AttentionArguments& given) {
    const ingot_attention_arguments raw{given.batch,
                                        detail::raw(given.queries, given.batch),
                                        detail::raw(given.keys, given.batch),
                                        detail::raw(given.query),
                                        detail::raw(given.key),
                                        detail::raw(given.value),
                                        detail::raw(given.result),
                                        detail::raw<ingot_attention_bias>(given.bias, "the bias"),
                                        detail::raw<ingot_attention_mask>(given.mask, "the mask"),
                                        given.log_sum_exp.data,
                                        given.log_sum_exp.size,
                                        detail::counted(given.starts, given.batch, "the starts")};
    detail::check(ingot_attention_run(handle_.get(), &raw));
  }

  // How a sequence of the latest call ran.
  AttentionChoice chosen(size_t sequence = 0) const {
    ingot_attention_choice choice{};
    detail::check(ingot_attention_chosen(handle_.get(), sequence, &choice));
    return {{choice.backend.data, choice.backend.size},
            {choice.arithmetic.data, choice.arithmetic.size}};
  }

 private:
  detail::Handle<ingot_attention> handle_{nullptr, nullptr};
};

}  // namespace v1
}  // namespace ingot
