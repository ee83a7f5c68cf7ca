// Lowers LayerNorm, RMSNorm, and the operators that fuse a sum into them.
#include "loader/operators/quantisation.h"
#include "ops/layer_norm.h"

namespace ingot {
namespace {

constexpr float kStandardEpsilon = 1e-5F;
constexpr float kMicrosoftEpsilon = 1e-12F;

struct Norm {
  int axis;  // the first of those that are normalised together
  float epsilon;
  bool centred;
  Value gamma, beta;  // beta may be null
};

Value normalise(Call& call, Value x, const Norm& norm) {
  const Shape rows =
      joined(part_of(x->shape, 0, norm.axis), {product(part_of(x->shape, norm.axis, x->rank()))});
  const Value plain =
      call.builder.add(LayerNorm{norm.epsilon, norm.centred}, {call.builder.reshape(x, rows)});
  call.require_broadcastable(norm.gamma, x->shape, "the scale");
  if (norm.beta) call.require_broadcastable(norm.beta, x->shape, "the bias");
  const Value shaped = call.builder.cast(call.builder.reshape(plain, x->shape), norm.gamma->type);
  return call.add_if_given(call.multiply(shaped, norm.gamma), norm.beta);
}

// The mean and the inverse standard deviation, which only training reads.
Values statistics(Call& call, Value x, const Norm& norm) {
  const auto mean_of = [&](Value value) {
    return call.builder.reduce(Reduction::mean, value, axis_range(norm.axis, x->rank()), true);
  };
  const Value mean = mean_of(x);
  const Value deviation = norm.centred ? call.subtract(x, mean) : x;
  const Value variance = call.add(mean_of(call.multiply(deviation, deviation)), norm.epsilon);
  const Value inverse = call.divide(call.like(x, 1), call.apply(Function::sqrt, variance));
  return {call.builder.cast(mean, DType::f32), call.builder.cast(inverse, DType::f32)};
}

template <bool centred>
Values layer_norm(Call& call) {
  const Value x = call.input(0);
  const Norm norm{call.axis(x, -1), call.real("epsilon", kStandardEpsilon), centred, call.input(1),
                  call.optional(2)};
  call.declare(call.operand(1).declared);
  const Value y = normalise(call, x, norm);
  if (!call.wants(1) && !call.wants(2)) return {y};
  const Values extra = statistics(call, x, norm);
  return centred ? Values{y, extra[0], extra[1]} : Values{y, extra[1]};
}

template <bool centred>
Values skip_layer_norm(Call& call) {
  const Value x = call.input(0);
  call.require_broadcastable(call.input(1), x->shape, "skip");
  // The bias goes first, so that it and the residual both fold into the MatMul that gives x.
  const Value sum = call.add(call.add_if_given(x, call.optional(centred ? 4 : 3)), call.input(1));
  const Norm norm{call.axis(sum, -1), call.real("epsilon", kMicrosoftEpsilon), centred,
                  call.input(2), centred ? call.optional(3) : nullptr};
  const Values extra = call.wants(1) || call.wants(2) ? statistics(call, sum, norm) : Values(2);
  return {normalise(call, sum, norm), extra[0], extra[1], sum};
}

// How many ones each row of the mask has, as i32 [batch].
Value mask_lengths(Call& call, Value ids) {
  Builder& builder = call.builder;
  if (!call.optional(7)) return builder.filled(DType::i32, 0, {ids->shape[0]});
  const Value mask = call.input(7);
  require_shape(mask, ids->shape, "the mask", call.facts);
  return builder.reduce(Reduction::sum, builder.cast(call.equal(mask, 1.0), DType::i32), {1},
                        false);
}

// In the quantised form, inputs 2 to 6 each have a scale and a zero point further on.
template <bool quantised>
Values embed_layer_norm(Call& call) {
  Builder& builder = call.builder;
  const auto real = [&](size_t index, Value value) {
    if (!quantised) return value;
    return dequantise(call, value, call.input(index + 6), call.input(index + 11));
  };
  const auto look_up = [&](size_t index, Value ids) {
    return real(index, builder.gather(call.input(index, 2), ids, 0));
  };
  const Value ids = call.input(0, 2);
  Value positions = quantised ? nullptr : call.optional(8);
  if (!positions) {
    const Dim& limit = call.input(3, 2)->shape[0];
    if (!call.facts.at_least(limit, ids->shape[1])) {
      fail("the model has {} positions, found {}", call.facts.example(limit),
           call.facts.example(ids->shape[1]));
    }
    positions = builder.coordinate(ids->shape[1], 1, 2);
  }
  Value sum = look_up(2, ids);
  sum = call.add(sum, look_up(3, positions));
  if (call.optional(1)) sum = call.add(sum, look_up(4, call.input(1, 2)));
  const Norm norm{sum->rank() - 1, call.real("epsilon", kMicrosoftEpsilon), true,
                  real(5, call.input(5)), real(6, call.input(6))};
  return {normalise(call, sum, norm), call.wants(1) ? mask_lengths(call, ids) : nullptr, sum};
}

// Statistics are always at least as precise as `stash_type` asks.
constexpr std::string_view kNorm = "axis:int epsilon:float stash_type:int";

constexpr Operator kOperators[] = {
    {"LayerNormalization", layer_norm<true>, 2, 3, kNorm, 3},
    {"RMSNormalization", layer_norm<false>, 2, 2, kNorm},
    {"SimplifiedLayerNormalization", layer_norm<false>, 2, 2, kNorm, 2},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_norm<false>, 1, 9,
     "epsilon:float mask_index_type:int", 3},
    {"com.microsoft.QEmbedLayerNormalization", embed_layer_norm<true>, 1, 18, "epsilon:float", 2},
    {"com.microsoft.SkipLayerNormalization", skip_layer_norm<true>, 3, 5, "epsilon:float", 4},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_layer_norm<false>, 3, 4,
     "epsilon:float", 4},
};

}  // namespace

Operators normalisation_operators() { return kOperators; }

}  // namespace ingot
