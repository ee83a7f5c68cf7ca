// Lowers the standard RotaryEmbedding and Microsoft's.
#include "loader/operators/heads.h"

namespace ingot {
namespace {

// Input 0 has its heads split or merged, and the result is laid out likewise.
Values rotate_input(Call& call, const Dim& heads, Value cos, Value sin) {
  const Value x = call.input(0);
  const Value split = x->rank() == 3 ? split_heads(call, x, heads) : call.input(0, 4);
  const Dim width =
      call.flag("rotary_embedding_dim") ? call.positive("rotary_embedding_dim") : split->shape[3];
  const Dim pairs = call.divide_evenly(width, 2, "the number of rotated channels");
  const auto used_part = [&](Value table) {
    call.require_rank(table, 3, 3, "the cosines or sines");
    call.require_not_negative(table->shape[2] - pairs, "the tables' width less the pairs");
    return call.builder.slice(table, 2, 0, pairs);
  };
  const Value result =
      rotate(call, split, used_part(cos), used_part(sin), call.flag("interleaved"));
  return {x->rank() == 3 ? merge_heads(call, result) : result};
}

Values standard_rotary(Call& call) {
  const auto table = [&](size_t index) {
    if (!call.optional(3)) return call.input(index);
    return call.builder.gather(call.input(index, 2), call.input(3, 2), 0);
  };
  const int64_t heads = call.input(0)->rank() == 3 ? call.positive("num_heads") : 0;
  return rotate_input(call, heads, table(1), table(2));
}

Values microsoft_rotary(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  call.require_rank(x, 3, 4, "input 0");
  Value positions = call.input(1);
  if (positions->rank() < 2) {
    positions =
        call.add(builder.coordinate(x->shape[x->rank() - 2], 1, 2), builder.reshape(positions, {}));
  }
  const Value cos = call.input(2, 2);
  const Dim heads = call.flag("num_heads") || x->rank() == 4
                        ? Dim(call.integer("num_heads", 0))
                        : call.divide_evenly(x->shape[2], cos->shape[1] * 2, "the hidden size");
  return rotate_input(call, heads, builder.gather(cos, positions, 0),
                      builder.gather(call.input(3, 2), positions, 0));
}

// Microsoft's `scale` has no effect in their own kernels.
constexpr Operator kOperators[] = {
    {"RotaryEmbedding", standard_rotary, 3, 4,
     "interleaved:int num_heads:int rotary_embedding_dim:int"},
    {"com.microsoft.RotaryEmbedding", microsoft_rotary, 4, 4,
     "interleaved:int num_heads:int rotary_embedding_dim:int scale:float is_packed_batching:int=0"},
};

}  // namespace

Operators rotary_operators() { return kOperators; }

}  // namespace ingot
