// Lowers arithmetic, comparisons, casts and activations.
#include <cmath>

#include "loader/call.h"

namespace ingot {
namespace {

template <Function function>
Values direct(Call& call) {
  return {call.builder.apply(function, call.inputs())};
}

template <Function function>
Values swapped(Call& call) {
  return {call.apply(function, call.input(1), call.input(0))};
}

template <Function function>
Values folded(Call& call) {
  Value result = nullptr;
  for (const Value value : call.inputs()) {
    result = result ? call.apply(function, result, value) : value;
  }
  return {result};
}

Values mean(Call& call) {
  return {call.divide(folded<Function::add>(call)[0], static_cast<double>(call.inputs().size()))};
}

Values identity(Call& call) { return {call.input(0)}; }

Values dropout(Call& call) {
  const Value x = call.input(0);
  const bool training = call.optional(2) && call.number(2) != 0;
  if (training && (!call.optional(1) || call.number(1) != 0)) {
    fail("training_mode is not supported");
  }
  const DType mask_type = call.opset() < 10 ? x->type : DType::boolean;
  return {x, call.wants(1) ? call.builder.filled(mask_type, 1, x->shape) : nullptr};
}

Value cast_to(Call& call, DType type) {
  const Operand& x = call.operand(0);
  call.declare(type);
  if (x.as_float && carried_type(type) == DType::f32) return x.as_float;
  // Rounding to 16 bits is free for a static value. Elsewhere it would only stop fusion.
  const Value rounded = x.value->is_static ? call.builder.cast(x.value, type) : x.value;
  return call.builder.cast(rounded, carried_type(type));
}

Values cast(Call& call) { return {cast_to(call, to_dtype(call.required<int64_t>("to")))}; }

Values cast_like(Call& call) { return {cast_to(call, call.operand(1).declared)}; }

Values power(Call& call) {
  const Value base = call.input(0);
  const DType type = is_float(base->type) ? base->type : DType::f64;
  const Value result = call.apply(Function::power, call.builder.cast(base, type),
                                  call.builder.cast(call.input(1), type));
  return {call.builder.cast(result, base->type)};
}

Values mod(Call& call) {
  return {call.builder.apply(call.flag("fmod") ? Function::remainder : Function::modulo,
                             call.inputs())};
}

Values reciprocal(Call& call) { return {call.divide(call.like(call.input(0), 1), call.input(0))}; }

Values clip(Call& call) {
  Value x = call.input(0);
  if (const auto* least = call.find<float>("min")) x = call.max(x, *least);
  if (call.optional(1)) x = call.max(x, call.builder.reshape(call.input(1), {}));
  if (const auto* most = call.find<float>("max")) x = call.min(x, *most);
  if (call.optional(2)) x = call.min(x, call.builder.reshape(call.input(2), {}));
  return {x};
}

Values is_inf(Call& call) {
  const Value x = call.input(0);
  require_float(x);
  Value result = call.builder.filled(DType::boolean, 0, x->shape);
  for (const auto& [name, infinity] :
       {std::pair{"detect_positive", INFINITY}, std::pair{"detect_negative", -INFINITY}}) {
    if (call.integer(name, 1) == 0) continue;
    result = call.apply(Function::logical_or, result, call.equal(x, infinity));
  }
  return {result};
}

Values relu(Call& call) {
  const Value x = call.input(0);
  return {is_float(x->type) ? call.builder.add(Gelu{Activation::relu}, {x}) : call.max(x, 0.0)};
}

Values leaky_relu(Call& call) {
  const Value x = call.input(0);
  return {call.where(call.less(x, 0.0), call.multiply(x, call.real("alpha", 0.01F)), x)};
}

// In a form whose exponential cannot overflow.
Values softplus(Call& call) {
  const Value x = call.input(0);
  const Value decay =
      call.apply(Function::exp, call.apply(Function::negate, call.apply(Function::abs, x)));
  return {call.add(call.max(x, 0.0), call.apply(Function::log, call.add(decay, 1.0)))};
}

template <Activation activation>
Values biased_gelu(Call& call) {
  return {call.builder.add(Gelu{activation}, {call.add_if_given(call.input(0), call.optional(1))})};
}

Values gelu(Call& call) {
  const bool exact = call.choice("approximate", {"none", "tanh"}) == "none";
  return exact ? biased_gelu<Activation::gelu_erf>(call) : biased_gelu<Activation::gelu_tanh>(call);
}

Value times_sigmoid(Call& call, float alpha) {
  const Value x = call.input(0);
  if (alpha == 1) return call.builder.add(Gelu{Activation::silu}, {x});
  return call.multiply(x, call.apply(Function::sigmoid, call.multiply(x, alpha)));
}

Values swish(Call& call) { return {times_sigmoid(call, call.real("alpha", 1))}; }

Values quick_gelu(Call& call) { return {times_sigmoid(call, call.real("alpha", 1.702F))}; }

// `saturate` and `round_mode` concern only the 8-bit floats, which are refused.
constexpr Operator kOperators[] = {
    {"Abs", direct<Function::abs>},
    {"Add", direct<Function::add>, 2, 2},
    {"And", direct<Function::logical_and>, 2, 2},
    {"Cast", cast, 1, 1, "to:int saturate:int round_mode:string"},
    {"CastLike", cast_like, 2, 2, "saturate:int round_mode:string"},
    {"Ceil", direct<Function::ceil>},
    {"Clip", clip, 1, 3, "min:float max:float"},
    {"Cos", direct<Function::cos>},
    {"Div", direct<Function::divide>, 2, 2},
    {"Dropout", dropout, 1, 3, "ratio:float seed:int", 2},
    {"Equal", direct<Function::equal>, 2, 2},
    {"Erf", direct<Function::erf>},
    {"Exp", direct<Function::exp>},
    {"Floor", direct<Function::floor>},
    {"Gelu", gelu, 1, 1, "approximate:string"},
    {"Greater", swapped<Function::less>, 2, 2},
    {"GreaterOrEqual", swapped<Function::less_or_equal>, 2, 2},
    {"Identity", identity},
    {"IsInf", is_inf, 1, 1, "detect_positive:int detect_negative:int"},
    {"IsNaN", direct<Function::is_nan>},
    {"LeakyRelu", leaky_relu, 1, 1, "alpha:float"},
    {"Less", direct<Function::less>, 2, 2},
    {"LessOrEqual", direct<Function::less_or_equal>, 2, 2},
    {"Log", direct<Function::log>},
    {"Max", folded<Function::max>, 1, kAnyNumber},
    {"Mean", mean, 1, kAnyNumber},
    {"Min", folded<Function::min>, 1, kAnyNumber},
    {"Mod", mod, 2, 2, "fmod:int"},
    {"Mul", direct<Function::multiply>, 2, 2},
    {"Neg", direct<Function::negate>},
    {"Not", direct<Function::logical_not>},
    {"Or", direct<Function::logical_or>, 2, 2},
    {"Pow", power, 2, 2},
    {"Reciprocal", reciprocal},
    {"Relu", relu},
    {"Round", direct<Function::round>},
    {"Sigmoid", direct<Function::sigmoid>},
    {"Sign", direct<Function::sign>},
    {"Sin", direct<Function::sin>},
    {"Softplus", softplus},
    {"Sqrt", direct<Function::sqrt>},
    {"Sub", direct<Function::subtract>, 2, 2},
    {"Sum", folded<Function::add>, 1, kAnyNumber},
    {"Swish", swish, 1, 1, "alpha:float"},
    {"Tanh", direct<Function::tanh>},
    {"Where", direct<Function::where>, 3, 3},
    {"Xor", direct<Function::logical_xor>, 2, 2},
    {"com.microsoft.BiasGelu", biased_gelu<Activation::gelu_erf>, 2, 2},
    {"com.microsoft.FastGelu", biased_gelu<Activation::gelu_tanh>, 1, 2},
    {"com.microsoft.Gelu", biased_gelu<Activation::gelu_erf>},
    {"com.microsoft.QuickGelu", quick_gelu, 1, 1, "alpha:float"},
};

}  // namespace

Operators elementwise_operators() { return kOperators; }

}  // namespace ingot
