// Attention as a layer, with its projections and a cache for many sequences.
#pragma once

#include "ingot/cpp/attention.h"

namespace ingot {
inline namespace v1 {

struct Linear {
  Span<const float> weight;  // [outputs, inputs]
  Span<const float> bias{};  // optional
};

// The weights are packed when the layer is made, and are not read again.
struct Projections {
  int64_t width = 0;
  Linear query, key, value, output;
  int64_t source_width = 0;  // of the tokens that give K and V; 0 for self-attention
  int64_t output_width = 0;  // 0: `width`
};

// Dense rows. The sequences' tokens lie back to back.
struct TokenRows {
  Span<const float> rows;
  int64_t length = 0;             // of every sequence,
  Span<const int64_t> lengths{};  // unless this gives each its own
};

struct LayerArguments {
  size_t batch = 1;
  TokenRows input;
  Span<float> output;
  // The rest are optional.
  TokenRows source{};
  Span<const int64_t> ids{};     // each sequence goes on from the earlier calls with its id
  Span<const int64_t> starts{};  // the rotary position of each sequence's very first key
  PerScore<float> bias{};        // rows are this call's queries, and columns are all the keys
  PerScore<uint8_t> mask{};
};

class MultiHeadAttention {
 public:
  // With a group, every rank makes each call, and the cache is split between them.
  MultiHeadAttention(const AttentionOptions& options, const Projections& projections,
                     const Group& group = {}) {
    const auto linear = [](const Linear& given) {
      return ingot_linear{detail::raw(given.weight), detail::raw(given.bias)};
    };
    ingot_rotary_options rotary{};
    const ingot_attention_layer_options raw{
        detail::raw(options, rotary), projections.width,         projections.source_width,
        projections.output_width,     linear(projections.query), linear(projections.key),
        linear(projections.value),    linear(projections.output)};
    handle_ = detail::create(ingot_attention_layer_free, ingot_attention_layer_create_split, &raw,
                             group.handle());
  }

  // A call that throws leaves the cache as it was. In a group, each rank gives its share of the
  // tokens.
  void run(const LayerArguments& given) { call(ingot_attention_layer_run, given); }
  // The same, but every rank gives all the new tokens, and gets all the output.
  void step(const LayerArguments& given) { call(ingot_attention_layer_step, given); }

  // How many keys the cache holds under an id.
  int64_t cached(int64_t id) const { return ingot_attention_layer_cached(handle_.get(), id); }
  // Forgets a sequence. Its pages go to later ones.
  void release(int64_t id) { detail::check(ingot_attention_layer_release(handle_.get(), id)); }

 private:
  void call(decltype(ingot_attention_layer_run)* function, const LayerArguments& given) {
    const auto rows = [&](const TokenRows& tokens) {
      return ingot_token_rows{detail::raw(tokens.rows), tokens.length,
                              detail::counted(tokens.lengths, given.batch, "the lengths")};
    };
    const ingot_attention_layer_arguments raw{
        given.batch,
        rows(given.input),
        rows(given.source),
        given.output.data,
        given.output.size,
        detail::counted(given.ids, given.batch, "the ids"),
        detail::counted(given.starts, given.batch, "the starts"),
        detail::raw<ingot_attention_bias>(given.bias, "the bias"),
        detail::raw<ingot_attention_mask>(given.mask, "the mask")};
    detail::check(function(handle_.get(), &raw));
  }

  detail::Handle<ingot_attention_layer> handle_{nullptr, nullptr};
};

}  // namespace v1
}  // namespace ingot
