// Lowers the quantisation operators to floating-point arithmetic.
#include "loader/operators/quantisation.h"

#include <bit>

#include "loader/operators/movement.h"

namespace ingot {
namespace {

std::pair<double, double> limits_of(DType type) {
  switch (type) {
    case DType::u8:
      return {0, UINT8_MAX};
    case DType::i8:
      return {INT8_MIN, INT8_MAX};
    case DType::u16:
      return {0, UINT16_MAX};
    case DType::i16:
      return {INT16_MIN, INT16_MAX};
    default:
      fail("a quantised type must be an 8- or 16-bit integer, found {}", name_of(type));
  }
}

Value centred(Call& call, Value integers, Value zero_point, DType type = DType::f32) {
  if (is_float(integers->type)) fail("expected integers, found {}", name_of(integers->type));
  const Value numbers = call.builder.cast(integers, type);
  return zero_point ? call.subtract(numbers, call.builder.cast(zero_point, type)) : numbers;
}

Value quantise(Call& call, Value x, Value scale, Value zero_point, DType type) {
  Builder& builder = call.builder;
  const auto [least, most] = limits_of(type);
  Value steps = call.apply(Function::round, call.divide(builder.cast(x, scale->type), scale));
  if (zero_point) steps = call.add(steps, builder.cast(zero_point, steps->type));
  return builder.cast(call.min(call.max(steps, least), most), type);
}

// A parameter of one element applies to the whole tensor, whatever its rank.
Value scalar_if_single(Call& call, Value parameter) {
  return parameter && parameter->count() == 1 ? call.builder.reshape(parameter, {}) : parameter;
}

// Lines a scale or a zero point up with x: one for the tensor, for each slice or for each block.
Value aligned_parameter(Call& call, size_t index) {
  const Value x = call.input(0);
  Value parameter = scalar_if_single(call, call.optional(index));
  if (!parameter || parameter->rank() == 0) return parameter;
  const int axis = call.axis(x, 1);
  if (call.flag("block_size")) {
    const int64_t block = call.positive("block_size");
    parameter = call.input(index, x->rank());
    call.require_size(parameter->shape[axis],
                      call.facts.floor_divide(x->shape[axis] + block - 1, block),
                      "the number of blocks");
    parameter =
        call.builder.slice(repeat_each(call, parameter, axis, block), axis, 0, x->shape[axis]);
  } else {
    parameter = along_axis(call, call.input(index, 1), axis, x->rank());
  }
  call.require_broadcastable(parameter, x->shape, std::format("input {}", index));
  return parameter;
}

Values quantize_linear(Call& call) {
  const Value zero_point = aligned_parameter(call, 2);
  const DType type = zero_point                  ? zero_point->type
                     : call.flag("output_dtype") ? to_dtype(call.integer("output_dtype", 0))
                                                 : DType::u8;
  return {quantise(call, call.input(0), aligned_parameter(call, 1), zero_point, type)};
}

Values dequantize_linear(Call& call) {
  if (call.flag("output_dtype")) call.declare(to_dtype(call.integer("output_dtype", 0)));
  return {dequantise(call, call.input(0), aligned_parameter(call, 1), aligned_parameter(call, 2))};
}

// To uint8, with one scale for the whole tensor and a range that holds zero.
Quantised quantise_dynamically(Call& call, Value x) {
  const auto extreme = [&](Reduction reduction) {
    return x->rank() == 0 ? x : call.builder.reduce(reduction, x, axis_range(0, x->rank()), false);
  };
  const Value least = call.min(extreme(Reduction::min), 0.0);
  const Value span = call.subtract(call.max(extreme(Reduction::max), 0.0), least);
  const Value scale =
      call.where(call.equal(span, 0.0), call.like(x, 1), call.divide(span, double{UINT8_MAX}));
  const Value zero_point =
      quantise(call, call.apply(Function::negate, least), scale, nullptr, DType::u8);
  return {quantise(call, x, scale, zero_point, DType::u8), scale, zero_point};
}

Values dynamic_quantize_linear(Call& call) {
  const Quantised result = quantise_dynamically(call, call.input(0));
  return {result.integers, result.scale, result.zero_point};
}

Value by_row(Call& call, Value parameter) {
  parameter = scalar_if_single(call, parameter);
  return parameter && parameter->rank() == 1 ? call.builder.unsqueeze(parameter, 1) : parameter;
}

Value integer_product(Call& call, const Quantised& a, const Quantised& b, DType type) {
  const Value left = centred(call, a.integers, by_row(call, a.zero_point), type);
  const Value right = centred(call, b.integers, scalar_if_single(call, b.zero_point), type);
  return call.builder.matmul(left, right);
}

Values matmul_integer(Call& call) {
  const Quantised a{call.input(0), nullptr, call.optional(2)};
  const Quantised b{call.input(1), nullptr, call.optional(3)};
  // Long sums are exact only in f64, but nearly every model casts them straight to f32.
  call.offer_as_float(integer_product(call, a, b, DType::f32));
  return {call.builder.cast(integer_product(call, a, b, DType::f64), DType::i32)};
}

Value requantise(Call& call, Value x, size_t scale_input, DType type) {
  return quantise(call, x, scalar_if_single(call, call.input(scale_input)),
                  scalar_if_single(call, call.optional(scale_input + 1)), type);
}

Values qlinear_matmul(Call& call) {
  const Value result = dequantised_product(call, {call.input(0), call.input(1), call.input(2)},
                                           {call.input(3), call.input(4), call.input(5)});
  return {requantise(call, result, 6, call.input(7)->type)};
}

Values qlinear_sigmoid(Call& call) {
  const Value x = dequantise(call, call.input(0), scalar_if_single(call, call.input(1)),
                             scalar_if_single(call, call.optional(2)));
  return {requantise(call, call.apply(Function::sigmoid, x), 3, call.input(0)->type)};
}

Values dynamic_quantize_matmul(Call& call) {
  const Value result = dequantised_product(call, quantise_dynamically(call, call.input(0)),
                                           {call.input(1), call.input(2), call.optional(3)});
  return {call.add_if_given(result, call.optional(4))};
}

Values matmul_integer_to_float(Call& call) {
  const Value result = dequantised_product(call, {call.input(0), call.input(2), call.optional(4)},
                                           {call.input(1), call.input(3), call.optional(5)});
  return {call.add_if_given(result, call.optional(6))};
}

// Bytes that each hold several numbers, lowest bits first, as f32 [rows, count]. Rows are padded.
Value unpack(Call& call, Value packed, int64_t bits, int64_t rows, const Dim& count) {
  Builder& builder = call.builder;
  if (packed->type != DType::u8) fail("packed data must be uint8, found {}", name_of(packed->type));
  const int64_t per_byte = 8 / bits;
  const Dim row_bytes = call.facts.floor_divide(count + per_byte - 1, per_byte);
  call.require_size(packed->count(), row_bytes * rows, "the number of packed bytes");
  std::vector<double> fields;
  for (int byte = 0; byte < 256; ++byte) {
    for (int64_t shift = 0; shift < 8; shift += bits) {
      fields.push_back((byte >> shift) & ((1 << bits) - 1));
    }
  }
  const Value table = builder.constant(Tensor::of_numbers(DType::f32, {256, per_byte}, fields));
  const Value numbers = builder.gather(table, builder.cast(packed, DType::i32), 0);
  return builder.slice(builder.reshape(numbers, {rows, row_bytes * per_byte}), 1, 0, count);
}

Values matmul_nbits(Call& call) {
  Builder& builder = call.builder;
  const int64_t depth = call.positive("K");
  const int64_t columns = call.positive("N");
  const int64_t block = call.positive("block_size");
  const int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) {
    fail("attribute \"bits\" must be 2, 4 or 8, found {}", bits);
  }
  if (block < 16 || !std::has_single_bit(static_cast<uint64_t>(block))) {
    fail("attribute \"block_size\" must be a power of two from 16 up, found {}", block);
  }
  const int64_t blocks = (depth + block - 1) / block;
  // From one for each block to one for each weight.
  const auto spread = [&](Value parameter) {
    const Value rows = builder.reshape(parameter, {columns, blocks});
    const Value wide = call.optional(4) ? builder.gather(rows, call.input(4, 1), 1)
                                        : repeat_each(call, rows, 1, block);
    call.require_not_negative(wide->shape[1] - depth, "the length of g_idx less K");
    return builder.slice(wide, 1, 0, depth);
  };
  Value zero_points = call.optional(3);
  if (!zero_points) {
    zero_points = builder.scalar(DType::f32, 1 << (bits - 1));
  } else {
    zero_points =
        spread(is_float(zero_points->type) ? zero_points
                                           : unpack(call, zero_points, bits, columns, blocks));
  }
  const Value steps =
      builder.slice(unpack(call, call.input(1), bits, columns, blocks * block), 1, 0, depth);
  const Value weights = call.multiply(call.subtract(steps, zero_points), spread(call.input(2)));
  const Value result = builder.matmul(call.input(0), builder.swap_axes(weights, 0, 1));
  return {call.add_if_given(result, call.optional(5))};
}

// `precision` and `accuracy_level` permit arithmetic narrower than the f32 that we use.
constexpr Operator kOperators[] = {
    {"DequantizeLinear", dequantize_linear, 2, 3, "axis:int block_size:int output_dtype:int"},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 1, 1, "", 3},
    {"MatMulInteger", matmul_integer, 2, 4},
    {"QLinearMatMul", qlinear_matmul, 8, 8},
    {"QuantizeLinear", quantize_linear, 2, 3,
     "axis:int block_size:int output_dtype:int saturate:int precision:int"},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul, 3, 5},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float, 4, 7},
    {"com.microsoft.MatMulNBits", matmul_nbits, 3, 6,
     "K:int N:int bits:int block_size:int accuracy_level:int weight_prepacked:int=0"},
    {"com.microsoft.QLinearSigmoid", qlinear_sigmoid, 2, 5},
};

}  // namespace

Operators quantisation_operators() { return kOperators; }

Value dequantise(Call& call, Value integers, Value scale, Value zero_point) {
  return call.multiply(centred(call, integers, zero_point), scale);
}

Value dequantised_product(Call& call, const Quantised& a, const Quantised& b) {
  const Value sums = integer_product(call, a, b, DType::f32);
  return call.multiply(sums, call.multiply(by_row(call, a.scale), scalar_if_single(call, b.scale)));
}

}  // namespace ingot
