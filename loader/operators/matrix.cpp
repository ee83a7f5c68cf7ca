// Lowers the matrix products.
#include <algorithm>

#include "loader/call.h"

namespace ingot {
namespace {

Values matmul(Call& call) { return {call.builder.matmul(call.input(0), call.input(1))}; }

Value transposed_if(Call& call, Value x, std::string_view attribute) {
  return call.flag(attribute) && x->rank() >= 2 ? call.builder.swap_axes(x, -1, -2) : x;
}

Value scaled_product(Call& call, Value a, Value b) {
  const Value left = transposed_if(call, a, "transA");
  const Value right = transposed_if(call, b, "transB");
  return call.scale(call.builder.matmul(left, right), call.real("alpha", 1));
}

Values gemm(Call& call) {
  const Value result = scaled_product(call, call.input(0, 2), call.input(1, 2));
  const float beta = call.real("beta", 1);
  if (!call.optional(2) || beta == 0) return {result};
  call.require_broadcastable(call.input(2), result->shape, "C");
  return {call.add(result, call.scale(call.input(2), beta))};
}

// Moves axis 0 behind the batch axes.
Value batch_transposed_if(Call& call, Value x, std::string_view attribute) {
  if (!call.flag(attribute)) return x;
  call.require_rank(x, 3, kMaxRank, "an operand whose batch is transposed");
  std::vector<int> order = axis_range(0, x->rank());
  std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  return call.builder.transpose(x, order);
}

Values fused_matmul(Call& call) {
  const Value a = batch_transposed_if(call, call.input(0), "transBatchA");
  const Value b = batch_transposed_if(call, call.input(1), "transBatchB");
  return {scaled_product(call, a, b)};
}

constexpr Operator kOperators[] = {
    {"Gemm", gemm, 2, 3, "alpha:float beta:float transA:int transB:int"},
    {"MatMul", matmul, 2, 2},
    {"com.microsoft.FusedMatMul", fused_matmul, 2, 2,
     "alpha:float transA:int transB:int transBatchA:int transBatchB:int"},
};

}  // namespace

Operators matrix_operators() { return kOperators; }

}  // namespace ingot
