// Lowers the standard Attention operator.
#include <algorithm>
#include <cmath>

#include "loader/operators/heads.h"
#include "loader/operators/movement.h"

namespace ingot {
namespace {

Value input_heads(Call& call, size_t index, std::string_view count) {
  if (call.input(0)->rank() != 3) return call.input(index, 4);
  return split_heads(call, call.input(index), call.positive(count));
}

// A mask that is too short hides the remaining keys.
Value full_mask(Call& call, const Heads& heads) {
  const Value mask = call.optional(3);
  if (!mask || mask->rank() == 0) return mask;
  const Dim& width = mask->shape.back();
  const bool broadcasts = call.opset() < 24 && width == 1;
  if (broadcasts || call.facts.require_equal(width, heads.keys())) return mask;
  call.require_not_negative(heads.keys() - width, "the number of keys less the mask's width");
  return pad_axis(call, mask, mask->rank() - 1, 0, heads.keys() - width,
                  call.like(mask, is_float(mask->type) ? -INFINITY : 0));
}

// What causality, the window and the count of valid keys leave visible. Null if that is all.
Value visible_by_position(Call& call, const Heads& heads) {
  const Value lengths = call.optional(6) ? for_each_row(call, call.input(6, 1)) : nullptr;
  const Value first = lengths
                          ? call.subtract(lengths, call.builder.integer(heads.queries()))
                          : call.builder.integer(call.optional(4) ? call.input(4)->shape[2] : 0);
  const Value key = key_positions(call, heads);
  const Value query = query_positions(call, heads, first);
  const auto window = [&](std::string_view name) {
    return static_cast<double>(std::min(call.integer(name, -1), kMaxElements));
  };
  const double left = window("left_window_size");
  const double right = call.flag("is_causal") ? 0 : window("right_window_size");
  Value visible = lengths ? call.less(key, lengths) : nullptr;
  if (right >= 0) visible = call.both(visible, call.at_most(key, call.add(query, right)));
  if (left >= 0) visible = call.both(visible, call.at_most(call.subtract(query, left), key));
  return visible;
}

Values attention(Call& call) {
  if (!call.optional(4) != !call.optional(5)) fail("past_key and past_value come together");
  if (call.optional(4) && call.optional(6)) fail("nonpad_kv_seqlen cannot be used with a past");
  const Heads heads{input_heads(call, 0, "q_num_heads"),
                    after_past(call, call.optional(4), input_heads(call, 1, "kv_num_heads")),
                    after_past(call, call.optional(5), input_heads(call, 2, "kv_num_heads"))};
  const Value mask = full_mask(call, heads);
  const bool selects = mask && mask->type == DType::boolean;
  const Value visible = call.both(selects ? mask : nullptr, visible_by_position(call, heads));

  Values stages{scaled_scores(call, heads)};
  stages.push_back(capped(call, stages.back()));
  stages.push_back(masked(call, stages.back(), selects ? nullptr : mask, visible));
  Value weights = softmax_over_keys(call, stages.back());
  const bool rows_may_be_empty =
      mask || call.optional(6) || call.integer("left_window_size", -1) >= 0;
  if (rows_may_be_empty) {
    weights = call.where(call.apply(Function::is_nan, weights), call.like(weights, 0), weights);
  }
  stages.push_back(weights);

  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) {
    fail("attribute \"qk_matmul_output_mode\" must be from 0 to 3, found {}", stage);
  }
  const Value result = weighted_values(call, heads, weights);
  return {call.input(0)->rank() == 3 ? merge_heads(call, result) : result, heads.key, heads.value,
          stages[stage]};
}

constexpr Operator kOperators[] = {
    {"Attention", attention, 3, 7,
     "is_causal:int q_num_heads:int kv_num_heads:int scale:float softcap:float "
     "softmax_precision:int qk_matmul_output_mode:int left_window_size:int right_window_size:int",
     4},
};

}  // namespace

Operators attention_operators() { return kOperators; }

}  // namespace ingot
