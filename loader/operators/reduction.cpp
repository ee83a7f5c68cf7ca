// Lowers the operators that work along axes: reductions, running sums and Softmax.
#include "loader/call.h"

namespace ingot {
namespace {

Value reduced(Call& call, Reduction reduction, Value x) {
  std::vector<int> axes = call.axes(1, x->rank()).value_or(std::vector<int>{});
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = axis_range(0, x->rank());
  if (axes.empty()) return x;
  return call.builder.reduce(reduction, x, axes, call.integer("keepdims", 1) != 0);
}

template <Reduction reduction>
Values reduce(Call& call) {
  return {reduced(call, reduction, call.input(0))};
}

Values reduce_l1(Call& call) {
  return {reduced(call, Reduction::sum, call.apply(Function::abs, call.input(0)))};
}

Values reduce_sum_square(Call& call) {
  return {reduced(call, Reduction::sum, call.multiply(call.input(0), call.input(0)))};
}

Values reduce_l2(Call& call) {
  const Value sum = reduce_sum_square(call)[0];
  const Value real = is_float(sum->type) ? sum : call.builder.cast(sum, DType::f64);
  return {call.builder.cast(call.apply(Function::sqrt, real), sum->type)};
}

template <Reduction reduction>
Values position_of(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x, 0);
  const bool keep = call.integer("keepdims", 1) != 0;
  if (!call.flag("select_last_index")) return {call.builder.reduce(reduction, x, {axis}, keep)};
  const Dim& size = x->shape[axis];
  if (!call.facts.at_least(size, 1)) fail("axis {} is empty", axis);
  const Value reversed = call.builder.slice(x, axis, size - 1, size, -1);
  return {call.subtract(call.builder.integer(size - 1),
                        call.builder.reduce(reduction, reversed, {axis}, keep))};
}

Values running_sum(Call& call) {
  const Value x = call.input(0);
  const int axis = normalise_axis(call.facts.pin(call.dim(1)), x->rank());
  return {call.builder.add(Scan{axis, call.flag("exclusive"), call.flag("reverse")}, {x})};
}

template <bool logarithm>
Values softmax(Call& call) {
  const Value x = call.input(0);
  // Before opset 13, it works on all the axes from `axis` on.
  const bool flattens = call.opset() < 13;
  const int axis = call.axis(x, flattens ? 1 : -1);
  if (!flattens || axis == x->rank() - 1) return {call.builder.add(Softmax{axis, logarithm}, {x})};
  const Value rows = call.builder.reshape(
      x, joined(part_of(x->shape, 0, axis), {product(part_of(x->shape, axis, x->rank()))}));
  return {call.builder.reshape(call.builder.add(Softmax{axis, logarithm}, {rows}), x->shape)};
}

constexpr std::string_view kReduce = "axes:ints keepdims:int noop_with_empty_axes:int";
constexpr std::string_view kPosition = "axis:int keepdims:int select_last_index:int";

constexpr Operator kOperators[] = {
    {"ArgMax", position_of<Reduction::arg_max>, 1, 1, kPosition},
    {"ArgMin", position_of<Reduction::arg_min>, 1, 1, kPosition},
    {"CumSum", running_sum, 2, 2, "exclusive:int reverse:int"},
    {"LogSoftmax", softmax<true>, 1, 1, "axis:int"},
    {"ReduceL1", reduce_l1, 1, 2, kReduce},
    {"ReduceL2", reduce_l2, 1, 2, kReduce},
    {"ReduceMax", reduce<Reduction::max>, 1, 2, kReduce},
    {"ReduceMean", reduce<Reduction::mean>, 1, 2, kReduce},
    {"ReduceMin", reduce<Reduction::min>, 1, 2, kReduce},
    {"ReduceProd", reduce<Reduction::product>, 1, 2, kReduce},
    {"ReduceSum", reduce<Reduction::sum>, 1, 2, kReduce},
    {"ReduceSumSquare", reduce_sum_square, 1, 2, kReduce},
    {"Softmax", softmax<false>, 1, 1, "axis:int"},
};

}  // namespace

Operators reduction_operators() { return kOperators; }

}  // namespace ingot
