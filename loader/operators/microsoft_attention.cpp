// Lowers Microsoft's Attention, QAttention and MultiHeadAttention, which share their masks.
#include "loader/operators/heads.h"
#include "loader/operators/movement.h"
#include "loader/operators/quantisation.h"

namespace ingot {
namespace {

// [B] lengths; [2B] ends, then starts; or [3B + 2] lengths, then offsets that we do not need.
Value kept_by_lengths(Call& call, const Heads& heads, Value mask) {
  Facts& facts = call.facts;
  const Dim& batch = heads.batch();
  const Dim& count = mask->shape[0];
  const bool only_lengths = facts.equal(count, batch);
  const bool has_starts = !only_lengths && facts.equal(count, batch * 2);
  if (!only_lengths && !has_starts && !facts.equal(count, batch * 3 + 2)) {
    call.require_size(count, batch, "the length of a mask of rank 1");
  }
  const auto part = [&](const Dim& start) {
    return for_each_row(call, call.builder.slice(mask, 0, start, batch));
  };
  const Value key = key_positions(call, heads);
  const Value before_end = call.less(key, part(0));
  return has_starts ? call.both(before_end, call.at_most(part(batch), key)) : before_end;
}

// Where the mask adds nothing to a score. Null if that is everywhere.
Value kept_by_mask(Call& call, const Heads& heads, Value mask, const Dim& past) {
  Builder& builder = call.builder;
  call.require_rank(mask, 1, 4, "the mask");
  if (mask->rank() == 1) return kept_by_lengths(call, heads, mask);
  if (mask->rank() == 2) {
    const Dim& width = mask->shape[1];
    if (!call.facts.require_equal(width, heads.keys()) && call.facts.equal(width, 1))
      return nullptr;
    mask = builder.reshape(mask, {mask->shape[0], 1, 1, width});
  } else if (mask->rank() == 3) {
    mask = builder.unsqueeze(mask, 1);
  } else {
    // A square as large as the model's limit, whose rows are positions.
    if (call.flag("unidirectional")) fail("a mask of rank 4 cannot be used with unidirectional");
    call.require_not_negative(mask->shape[2] - past - heads.queries(), "the mask's spare rows");
    call.require_not_negative(mask->shape[3] - heads.keys(), "the mask's spare columns");
    mask = builder.slice(builder.slice(mask, 2, past, heads.queries()), 3, 0, heads.keys());
  }
  return call.less(call.like(mask, 0), mask);
}

Value visible_if_unidirectional(Call& call, const Heads& heads, const Dim& past) {
  if (!call.flag("unidirectional")) return nullptr;
  const Value query = query_positions(call, heads, call.builder.integer(past));
  const Value causal = call.at_most(key_positions(call, heads), query);
  const Dim end = past + heads.queries();
  if (call.facts.equal(heads.keys(), end)) return causal;
  // Even with more new keys than queries, the last query sees them all.
  return call.apply(Function::logical_or, causal, call.equal(query, call.builder.integer(end - 1)));
}

// `mask` and `bias` may be null.
Value attend(Call& call, const Heads& heads, Value mask, Value bias, const Dim& past) {
  Value scores = masked(call, scaled_scores(call, heads), bias, nullptr);
  const Value kept = mask ? kept_by_mask(call, heads, mask, past) : nullptr;
  const Value penalty =
      kept ? call.where(kept, call.like(scores, 0), call.real("mask_filter_value", -10000))
           : nullptr;
  scores = masked(call, scores, penalty, visible_if_unidirectional(call, heads, past));
  return merge_heads(call, weighted_values(call, heads, softmax_over_keys(call, scores)));
}

// `projected` is Q, K and V side by side. The past and the present stack K on V.
Values attend_to_projection(Call& call, Value projected, Value mask, Value past, Value bias) {
  Builder& builder = call.builder;
  call.require_rank(projected, 3, 3, "the projected input");
  const auto* given = call.find<std::vector<int64_t>>("qkv_hidden_sizes");
  const Shape widths =
      given && !given->empty()
          ? to_shape(*given)
          : Shape(3, call.divide_evenly(projected->shape[2], 3, "the weights' width"));
  call.require_size(std::ssize(widths), 3, "the length of attribute \"qkv_hidden_sizes\"");
  Values parts = split_axis(call, projected, 2, widths);
  for (Value& part : parts) part = split_heads(call, part, call.positive("num_heads"));
  if (past) {
    call.require_rank(past, 5, 5, "the past");
    const Values halves = split_axis(call, past, 0, {1, 1});
    parts[1] = after_past(call, builder.squeeze(halves[0], 0), parts[1]);
    parts[2] = after_past(call, builder.squeeze(halves[1], 0), parts[2]);
  }
  const Heads heads{parts[0], parts[1], parts[2]};
  const Value result = attend(call, heads, mask, bias, past ? past->shape[3] : 0);
  if (!call.wants(1)) return {result};
  return {result,
          builder.concat({builder.unsqueeze(heads.key, 0), builder.unsqueeze(heads.value, 0)}, 0)};
}

Values attention(Call& call) {
  const Value product = call.builder.matmul(call.input(0, 3), call.input(1, 2));
  return attend_to_projection(call, call.add_if_given(product, call.optional(2)), call.optional(3),
                              call.optional(4), call.optional(5));
}

Values quantised_attention(Call& call) {
  const Value product =
      dequantised_product(call, {call.input(0, 3), call.input(3), call.optional(6)},
                          {call.input(1, 2), call.input(4), call.optional(7)});
  return attend_to_projection(call, call.add(product, call.input(2)), call.optional(5),
                              call.optional(8), nullptr);
}

// From [batch, positions, heads, count, size] to `count` tensors of merged heads.
Values unpacked(Call& call, Value packed, int64_t count) {
  const Shape& shape = packed->shape;
  Values parts = split_axis(call, packed, 3, Shape(count, 1));
  for (Value& part : parts) {
    part = call.builder.reshape(part, {shape[0], shape[1], shape[2] * shape[4]});
  }
  return parts;
}

Values multi_head_inputs(Call& call) {
  if (call.input(0)->rank() == 5) return unpacked(call, call.input(0), 3);
  if (call.input(1)->rank() != 5) return {call.input(0, 3), call.input(1), call.input(2)};
  const Values parts = unpacked(call, call.input(1), 2);
  return {call.input(0, 3), parts[0], parts[1]};
}

Values multi_head_attention(Call& call) {
  const int64_t count = call.positive("num_heads");
  Values parts = multi_head_inputs(call);
  Shape widths;
  for (const Value part : parts) {
    call.require_rank(part, 3, 4, "the key or value");
    widths.push_back(part->rank() == 3 ? part->shape[2] : part->shape[1] * part->shape[3]);
  }
  const Values biases =
      call.optional(3) ? split_axis(call, call.input(3, 1), 0, widths) : Values(3);
  for (size_t index = 0; index < parts.size(); ++index) {
    // Keys and values whose heads are split come from a cache, and have had their bias.
    if (parts[index]->rank() == 4) continue;
    parts[index] = split_heads(call, call.add_if_given(parts[index], biases[index]), count);
  }
  const Heads heads{parts[0], after_past(call, call.optional(6), parts[1]),
                    after_past(call, call.optional(7), parts[2])};
  const Dim past = heads.keys() - parts[1]->shape[2];
  return {attend(call, heads, call.optional(4), call.optional(5), past), heads.key, heads.value};
}

constexpr Operator kOperators[] = {
    {"com.microsoft.Attention", attention, 2, 6,
     "num_heads:int unidirectional:int scale:float mask_filter_value:float qkv_hidden_sizes:ints "
     "past_present_share_buffer:int=0 do_rotary:int=0 rotary_embedding_dim:int=0",
     2},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 1, 8,
     "num_heads:int unidirectional:int scale:float mask_filter_value:float", 3},
    {"com.microsoft.QAttention", quantised_attention, 5, 9,
     "num_heads:int unidirectional:int scale:float mask_filter_value:float "
     "past_present_share_buffer:int=0 do_rotary:int=0",
     2},
};

}  // namespace

Operators microsoft_attention_operators() { return kOperators; }

}  // namespace ingot
