// Lowers Microsoft's GroupQueryAttention, whose batch rows may each have a past of their own
// length.
#include <algorithm>

#include "fusion/known_values.h"
#include "loader/operators/heads.h"
#include "loader/operators/movement.h"
#include "ops/indexing.h"

namespace ingot {
namespace {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,  // seqlens_k
  kTotalLength,
  kCos,
  kSin,
  kPositionIds,
  kBias,
  kSink,
  kInputCount
};

Heads new_heads(Call& call) {
  const int64_t heads = call.positive("num_heads");
  const int64_t kv_heads = call.positive("kv_num_heads");
  if (call.optional(kKey)) {
    return {split_heads(call, call.input(kQuery), heads),
            split_heads(call, call.input(kKey), kv_heads),
            split_heads(call, call.input(kValue), kv_heads)};
  }
  const Value packed = split_heads(call, call.input(kQuery), heads + 2 * kv_heads);
  const Values parts = split_axis(call, packed, 1, {heads, kv_heads, kv_heads});
  return {parts[0], parts[1], parts[2]};
}

// Where each row's new tokens go.
struct Placement {
  Dim total;    // the longest row's length
  Value first;  // as for query_positions
  Value last;   // each row's last position; null if the new tokens simply follow the past
};

Placement place_new_tokens(Call& call, const Heads& fresh) {
  const Value last = call.input(kLastPositions);
  call.require_size(last->count(), fresh.batch(), "the length of seqlens_k");
  const Dim total = call.dim(kTotalLength);
  call.require_not_negative(total - fresh.queries(), "total_sequence_length less the new tokens");
  const Dim past = call.optional(kPastKey) ? call.input(kPastKey, 4)->shape[2] : 0;
  const auto known = affine_form(last);
  const bool all_full = known && is_broadcast(known->flattened()) && known->offset + 1 == total;
  if (all_full && call.facts.require_equal(past + fresh.queries(), total)) {
    return {total, call.builder.integer(past), nullptr};
  }
  // A first prompt is padded on the right, so its rows all start at 0.
  const Value rows = for_each_row(call, last);
  const Value first = call.subtract(rows, call.builder.integer(fresh.queries() - 1));
  return {total, call.max(first, 0.0), rows};
}

// [batch or 1, queries]
Value rotary_positions(Call& call, const Heads& fresh, const Placement& placement) {
  Builder& builder = call.builder;
  Value first = placement.first;
  if (call.optional(kPositionIds)) {
    const Value ids = call.input(kPositionIds, 2);
    if (!call.facts.equal(placement.total, fresh.queries())) return ids;
    // A first prompt reads only where to start.
    if (!call.facts.at_least(ids->count(), 1)) fail("position_ids is empty");
    first = builder.slice(builder.reshape(ids, {ids->count()}), 0, 0, 1);
  }
  const Value positions = query_positions(call, fresh, first);
  return builder.reshape(positions, {positions->shape[0], fresh.queries()});
}

// The past may be a buffer with room to spare. The present is as long, or grows to the total.
Value present(Call& call, Value past, Value fresh, const Placement& placement) {
  if (!placement.last) return after_past(call, past, fresh);
  Builder& builder = call.builder;
  if (!past) past = builder.slice(fresh, 2, 0, 0);
  call.require_rank(past, 4, 4, "the past");
  const Dim length = call.facts.max(placement.total, past->shape[2]);
  const Value grown = pad_axis(call, past, 2, 0, length - past->shape[2], call.like(past, 0));
  const Value kept =
      call.where(call.less(builder.coordinate(length, 2, 4), placement.first), grown, 0.0);
  const auto coordinate = [&](int axis) { return builder.coordinate(fresh->shape[axis], axis, 3); };
  const Value position = call.add(coordinate(2), builder.squeeze(placement.first, 3));
  return builder.add(Scatter{0}, {kept, fresh, coordinate(0), coordinate(1), position});
}

Value visible_keys(Call& call, const Heads& heads, const Placement& placement) {
  const Value key = key_positions(call, heads);
  Value query = query_positions(call, heads, placement.first);
  // A query in the padding sees what the row's last real one does.
  if (placement.last) query = call.min(query, placement.last);
  Value visible = placement.last ? call.at_most(key, placement.last) : nullptr;
  const bool causal = call.integer("causal", 1) != 0;
  if (causal) visible = call.at_most(key, query);
  const int64_t window = std::min(call.integer("local_window_size", -1), kMaxElements);
  if (window < 0) return visible;
  if (window == 0 || !causal) fail("attribute \"local_window_size\" must be positive, and causal");
  return call.both(visible, call.less(call.subtract(query, static_cast<double>(window)), key));
}

// The bias covers the longest row, and the keys may go on to the buffer's end.
Value bias_over_keys(Call& call, const Heads& heads) {
  if (!call.optional(kBias)) return nullptr;
  const Value bias = call.input(kBias, 4);
  const Dim width = call.facts.min(bias->shape[3], heads.keys());
  return pad_axis(call, call.builder.slice(bias, 3, 0, width), 3, 0, heads.keys() - width,
                  call.like(bias, 0));
}

// A sink is one more score in each row, whose weight goes to no value.
Value softmax_with_sink(Call& call, Value scores) {
  if (!call.optional(kSink) && call.integer("smooth_softmax", 0) != 1) {
    return softmax_over_keys(call, scores);
  }
  const Value sink =
      call.optional(kSink) ? along_axis(call, call.input(kSink, 1), 1, 4) : call.like(scores, 0);
  const Value weights = softmax_over_keys(call, pad_axis(call, scores, 3, 0, 1, sink));
  return call.builder.slice(weights, 3, 0, scores->shape[3]);
}

Values group_query_attention(Call& call) {
  Heads heads = new_heads(call);
  const Placement placement = place_new_tokens(call, heads);
  if (call.flag("do_rotary")) {
    const Value positions = rotary_positions(call, heads, placement);
    const Value cos = call.builder.gather(call.input(kCos, 2), positions, 0);
    const Value sin = call.builder.gather(call.input(kSin, 2), positions, 0);
    heads.query = rotate(call, heads.query, cos, sin, call.flag("rotary_interleaved"));
    heads.key = rotate(call, heads.key, cos, sin, call.flag("rotary_interleaved"));
  }
  heads.key = present(call, call.optional(kPastKey), heads.key, placement);
  heads.value = present(call, call.optional(kPastValue), heads.value, placement);

  const Value raw = capped(call, scaled_scores(call, heads));
  const Value scores =
      masked(call, raw, bias_over_keys(call, heads), visible_keys(call, heads, placement));
  return {merge_heads(call, weighted_values(call, heads, softmax_with_sink(call, scores))),
          heads.key, heads.value};
}

constexpr Operator kOperators[] = {
    {"com.microsoft.GroupQueryAttention", group_query_attention, 1, kInputCount,
     "num_heads:int kv_num_heads:int scale:float softcap:float local_window_size:int causal:int "
     "do_rotary:int rotary_interleaved:int smooth_softmax:int qk_output:int=0 "
     "sliding_window_cache:int=0 kv_cache_bit_width:int=0 k_quant_type:string=NONE "
     "v_quant_type:string=NONE",
     3},
};

}  // namespace

Operators group_query_attention_operators() { return kOperators; }

}  // namespace ingot
