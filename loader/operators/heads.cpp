// Spells attention in plain operators, which fusion then recognises as it does any other spelling.
#include "loader/operators/heads.h"

#include <cmath>

#include "loader/operators/movement.h"

namespace ingot {
namespace {

// Query head h reads key and value head h / group.
Value for_each_query_head(Call& call, const Heads& heads, Value x) {
  return repeat_each(call, x, 1,
                     call.divide_evenly(heads.query->shape[1], x->shape[1], "the number of heads"));
}

}  // namespace

Value split_heads(Call& call, Value x, const Dim& heads) {
  call.require_rank(x, 3, 3, "a tensor of merged heads");
  const Dim size = call.divide_evenly(x->shape[2], heads, "the hidden size");
  return call.builder.swap_axes(call.builder.reshape(x, {x->shape[0], x->shape[1], heads, size}), 1,
                                2);
}

Value merge_heads(Call& call, Value x) {
  return call.builder.reshape(call.builder.swap_axes(x, 1, 2),
                              {x->shape[0], x->shape[2], x->shape[1] * x->shape[3]});
}

Value rotate(Call& call, Value x, Value cos, Value sin, bool interleaved) {
  Builder& builder = call.builder;
  call.require_rank(cos, 3, 3, "the cosines");
  require_shape(sin, cos->shape, "the sines", call.facts);
  const Dim pairs = cos->shape[2];
  const Dim rest = x->shape[3] - pairs * 2;
  call.require_not_negative(rest, "the head size less the rotated channels");
  const Shape front = part_of(x->shape, 0, 3);
  cos = builder.unsqueeze(cos, 1);
  sin = builder.unsqueeze(sin, 1);
  call.require_broadcastable(cos, joined(front, {pairs}), "the cosines");

  const Value a = builder.slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const Value b =
      interleaved ? builder.slice(x, 3, 1, pairs, 2) : builder.slice(x, 3, pairs, pairs);
  const auto join = [&](Value first, Value second) {
    if (!interleaved) return builder.concat({first, second}, 3);
    const Value both =
        builder.concat({builder.unsqueeze(first, 4), builder.unsqueeze(second, 4)}, 4);
    return builder.reshape(both, joined(part_of(first->shape, 0, 3), {pairs * 2}));
  };
  // As exporters spell it, so that one recogniser serves both: x cos + (-b, a) sin.
  const Value straight = call.multiply(builder.slice(x, 3, 0, pairs * 2), join(cos, cos));
  const Value crossed = call.multiply(join(call.apply(Function::negate, b), a), join(sin, sin));
  const Value turned = call.add(straight, crossed);
  return rest == 0 ? turned : builder.concat({turned, builder.slice(x, 3, pairs * 2, rest)}, 3);
}

Value after_past(Call& call, Value past, Value fresh) {
  return past ? call.builder.concat({past, fresh}, 2) : fresh;
}

Value key_positions(Call& call, const Heads& heads) {
  return call.builder.coordinate(heads.keys(), 3, 4);
}

Value query_positions(Call& call, const Heads& heads, Value first) {
  return call.add(call.builder.coordinate(heads.queries(), 2, 4), first);
}

Value for_each_row(Call& call, Value vector) {
  return along_axis(call, call.builder.cast(vector, DType::i64), 0, 4);
}

Value scaled_scores(Call& call, const Heads& heads) {
  require_float(heads.query);
  call.require_size(heads.key->shape[0], heads.batch(), "the keys' batch size");
  const Value keys = call.builder.swap_axes(for_each_query_head(call, heads, heads.key), 2, 3);
  const double given = call.real("scale", 0);
  return call.scale(call.builder.matmul(heads.query, keys),
                    given != 0 ? given : 1 / std::sqrt(call.facts.pin(heads.query->shape[3])));
}

Value capped(Call& call, Value scores) {
  const float cap = call.real("softcap", 0);
  if (!(cap > 0)) return scores;
  return call.multiply(call.apply(Function::tanh, call.divide(scores, cap)), cap);
}

Value masked(Call& call, Value scores, Value bias, Value visible) {
  if (bias) {
    call.require_broadcastable(bias, scores->shape, "the mask or bias");
    scores = call.add(scores, call.builder.cast(bias, scores->type));
  }
  if (!visible) return scores;
  call.require_broadcastable(visible, scores->shape, "the mask");
  return call.where(visible, scores, -INFINITY);
}

Value softmax_over_keys(Call& call, Value scores) { return call.builder.add(Softmax{3}, {scores}); }

Value weighted_values(Call& call, const Heads& heads, Value weights) {
  call.require_size(heads.value->shape[0], heads.batch(), "the values' batch size");
  return call.builder.matmul(weights, for_each_query_head(call, heads, heads.value));
}

}  // namespace ingot
