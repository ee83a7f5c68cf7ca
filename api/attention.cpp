// The C interface to attention, rotary positions and the multi-head layer.
#include <algorithm>

#include "api/boundary.h"
#include "api/group.h"
#include "api/handles.h"
#include "engine/attention_layer.h"
#include "engine/rotary_call.h"
#include "ingot/c_attention.h"

using namespace ingot;

struct ingot_rotary {
  RotaryCall call;
};
struct ingot_attention {
  AttentionCall call;
};
struct ingot_attention_layer {
  AttentionLayer layer;
};

namespace {

template <class T>
T unless_zero(T value, T otherwise) {
  return value != 0 ? value : otherwise;
}

std::span<const int64_t> unless_null(const int64_t* values, size_t count) {
  return {values, values != nullptr ? count : 0};
}

template <class Heads>
auto heads_of(const Heads& heads, const char* argument) {
  using enum HeadLayout;
  return HeadArray<std::remove_pointer_t<decltype(heads.data)>>{
      array(heads.data, heads.size, argument),
      choose({bshd, sbhd, bhsd, thd}, heads.layout, "layout"),
      {heads.strides.batch, heads.strides.position, heads.strides.head}};
}

SequenceLengths lengths_of(const ingot_lengths& given, size_t batch) {
  return {given.padded, unless_null(given.lengths, batch), unless_null(given.offsets, batch + 1)};
}

template <class T>
ScoreArray<T> scores_of(const T* data, const int64_t (&shape)[4], const char* argument) {
  if (std::ranges::count(shape, 0) == 0) required(data, argument);
  return {data, std::to_array(shape)};
}

std::span<const float> floats_of(ingot_floats floats, const char* argument) {
  return array(floats.data, floats.size, argument);
}

RotaryOptions rotary_of(const ingot_rotary_options& given) {
  const RotaryOptions defaults;
  return {given.interleaved,
          given.dimensions,
          unless_zero(given.base, defaults.base),
          unless_zero(given.position_scale, defaults.position_scale),
          unless_zero(given.amplitude, defaults.amplitude),
          array(given.frequencies, given.frequency_count, "frequencies")};
}

HeadNorm norm_of(const ingot_head_norm& given) {
  using enum HeadNorm::Kind;
  return {choose({none, rms, layer, l2}, given.kind, "norm"),
          unless_zero(given.epsilon, HeadNorm{}.epsilon), floats_of(given.weight, "weight.data"),
          floats_of(given.bias, "bias.data")};
}

AttentionOptions options_of(const ingot_attention_options& given) {
  using enum SoftmaxKind;
  constexpr int64_t kNoLimit = AttentionOptions::kNoLimit;
  return {.heads = given.heads,
          .head_size = given.head_size,
          .kv_heads = given.kv_heads,
          .value_size = given.value_size,
          .scale = given.scale,
          .softcap = given.softcap,
          .bottom_right = choose({false, true}, given.alignment, "alignment"),
          .causal = given.causal,
          .window_left = given.window ? given.window->left : kNoLimit,
          .window_right = given.window ? given.window->right : kNoLimit,
          .bias_before_scale = given.bias_before_scale,
          .alibi = given.alibi,
          .slopes = floats_of(given.slopes, "slopes.data"),
          .softmax = choose({plain, off_by_one, sink}, given.softmax, "softmax"),
          .sinks = floats_of(given.sinks, "sinks.data"),
          .query_norm = norm_of(given.query_norm),
          .key_norm = norm_of(given.key_norm),
          .rotary = given.rotary ? std::optional(rotary_of(*given.rotary)) : std::nullopt,
          .device = {precision_of(given.precision), given.threads},
          .backend = given.backend ? given.backend : ""};
}

LinearWeights weights_of(const ingot_linear& given) {
  return {floats_of(given.weight, "weight.data"), floats_of(given.bias, "bias.data")};
}

TokenRows rows_of(const ingot_token_rows& given, size_t batch) {
  return {floats_of(given.rows, "rows.data"), given.length, unless_null(given.lengths, batch)};
}

AttentionArguments arguments_of(const ingot_attention_arguments& given) {
  return {.batch = static_cast<int64_t>(given.batch),
          .queries = lengths_of(given.queries, given.batch),
          .keys = lengths_of(given.keys, given.batch),
          .query = heads_of(given.query, "query.data"),
          .key = heads_of(given.key, "key.data"),
          .value = heads_of(given.value, "value.data"),
          .result = heads_of(given.result, "result.data"),
          .bias = scores_of(given.bias.data, given.bias.shape, "bias.data"),
          .mask = scores_of(given.mask.data, given.mask.shape, "mask.data"),
          .log_sum_exp = array(given.log_sum_exp, given.log_sum_exp_size, "log_sum_exp"),
          .starts = unless_null(given.starts, given.batch)};
}

ingot_status run_layer(ingot_attention_layer* handle,
                       const ingot_attention_layer_arguments* arguments, bool replicated) {
  return guarded([&] {
    AttentionLayer& layer = required(handle, "layer")->layer;
    call_in(layer.group(), [&] {
      const ingot_attention_layer_arguments& given = *required(arguments, "arguments");
      layer.run({.batch = static_cast<int64_t>(given.batch),
                 .input = rows_of(given.input, given.batch),
                 .source = rows_of(given.source, given.batch),
                 .output = array(given.output, given.output_size, "output"),
                 .ids = unless_null(given.ids, given.batch),
                 .starts = unless_null(given.starts, given.batch),
                 .bias = scores_of(given.bias.data, given.bias.shape, "bias.data"),
                 .mask = scores_of(given.mask.data, given.mask.shape, "mask.data"),
                 .replicated = replicated});
    });
  });
}

}  // namespace

ingot_status ingot_rotary_create(int64_t heads, int64_t head_size,
                                 const ingot_rotary_options* options, int threads,
                                 ingot_rotary** rotary) {
  return guarded([&] {
    required(rotary, "rotary");
    *rotary = new ingot_rotary{{{heads, head_size}, rotary_of(or_zeros(options)), threads}};
  });
}

void ingot_rotary_free(ingot_rotary* rotary) { delete rotary; }

ingot_status ingot_rotary_run(ingot_rotary* rotary, const ingot_rotary_arguments* arguments) {
  return guarded([&] {
    const ingot_rotary_arguments& given = *required(arguments, "arguments");
    required(rotary, "rotary")
        ->call.run({static_cast<int64_t>(given.batch), lengths_of(given.positions, given.batch),
                    unless_null(given.starts, given.batch), heads_of(given.input, "input.data"),
                    heads_of(given.result, "result.data")});
  });
}

ingot_status ingot_attention_create(const ingot_attention_options* options,
                                    ingot_attention** attention) {
  return ingot_attention_create_split(options, nullptr, attention);
}

ingot_status ingot_attention_create_split(const ingot_attention_options* options,
                                          ingot_group* group, ingot_attention** attention) {
  return guarded([&] {
    required(attention, "attention");
    *attention = new ingot_attention{
        AttentionCall(options_of(*required(options, "options")), group_of(group))};
  });
}

void ingot_attention_free(ingot_attention* attention) { delete attention; }

ingot_status ingot_attention_run(ingot_attention* attention,
                                 const ingot_attention_arguments* arguments) {
  return guarded([&] {
    AttentionCall& call = required(attention, "attention")->call;
    call_in(call.group(), [&] { call.run(arguments_of(*required(arguments, "arguments"))); });
  });
}

ingot_status ingot_attention_chosen(const ingot_attention* attention, size_t sequence,
                                    ingot_attention_choice* choice) {
  return guarded([&] {
    const AttentionChoice chosen = required(attention, "attention")->call.choice(sequence);
    *required(choice, "choice") = {lend_text(chosen.backend), lend_text(chosen.arithmetic)};
  });
}

ingot_status ingot_attention_layer_create(const ingot_attention_layer_options* options,
                                          ingot_attention_layer** layer) {
  return ingot_attention_layer_create_split(options, nullptr, layer);
}

ingot_status ingot_attention_layer_create_split(const ingot_attention_layer_options* options,
                                                ingot_group* group, ingot_attention_layer** layer) {
  return guarded([&] {
    required(layer, "layer");
    const ingot_attention_layer_options& given = *required(options, "options");
    *layer = new ingot_attention_layer{
        AttentionLayer({options_of(given.attention), given.width, given.source_width,
                        given.output_width, weights_of(given.query), weights_of(given.key),
                        weights_of(given.value), weights_of(given.output)},
                       group_of(group))};
  });
}

void ingot_attention_layer_free(ingot_attention_layer* layer) { delete layer; }

ingot_status ingot_attention_layer_run(ingot_attention_layer* layer,
                                       const ingot_attention_layer_arguments* arguments) {
  return run_layer(layer, arguments, false);
}

ingot_status ingot_attention_layer_step(ingot_attention_layer* layer,
                                        const ingot_attention_layer_arguments* arguments) {
  return run_layer(layer, arguments, true);
}

int64_t ingot_attention_layer_cached(const ingot_attention_layer* layer, int64_t id) {
  return layer != nullptr ? layer->layer.cached_keys(id) : 0;
}

ingot_status ingot_attention_layer_release(ingot_attention_layer* layer, int64_t id) {
  return guarded([&] { required(layer, "layer")->layer.release(id); });
}
