// Shape rule and reference evaluation of MatMul.
#include "ops/matmul.h"

#include <Eigen/Core>

#include "ops/elementwise.h"
#include "runtime/cancellation.h"
#include "runtime/error.h"
#include "runtime/view.h"

namespace ingot {
namespace {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Shape leading_axes(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

template <class T>
Matrix<T> widen(const Tensor& tensor, int64_t index) {
  Matrix<T> matrix(tensor.shape.end()[-2], tensor.shape.back());
  for (int64_t i = 0; i < matrix.size(); ++i) {
    matrix.data()[i] = tensor.get<T>(index * matrix.size() + i);
  }
  return matrix;
}

// Calls `store` with each product, and the position of its first row in the result.
template <class T, class Store>
void for_each_product(const Tensor& a, const Tensor& b, const Tensor& result, const Store& store) {
  const Shape batch = leading_axes(to_shape(result.shape));
  Odometer left(View::broadcast(leading_axes(to_shape(a.shape)), batch), {});
  Odometer right(View::broadcast(leading_axes(to_shape(b.shape)), batch), {});
  for (int64_t i = 0; i < left.count(); ++i, left.advance(), right.advance()) {
    const Matrix<T> x = widen<T>(a, left.position());
    const Matrix<T> y = widen<T>(b, right.position());
    Matrix<T> product = Matrix<T>::Zero(x.rows(), y.cols());
    for (int64_t row = 0; row < x.rows(); ++row) {
      throw_if_cancelled();
      for (int64_t k = 0; k < x.cols(); ++k) product.row(row) += x(row, k) * y.row(k);
    }
    store(product, i * x.rows());
  }
}

}  // namespace

std::string MatMul::attributes() const {
  std::string text;
  if (scale != 1) text += std::format(" scale={}", scale);
  if (has_bias) text += " bias";
  if (activation != Activation::none) text += std::format(" {}", name_of(activation));
  if (gated) text += " gated";
  if (has_residual) text += " residual";
  return text.empty() ? text : text.substr(1);
}

TensorType MatMul::infer(const Values& inputs, Facts& facts) const {
  require_inputs(inputs, 2 + has_bias + has_residual);
  const Value a = inputs[0];
  const Value b = inputs[1];
  for (const Value input : inputs) require_same_type(a, input);
  if (!attributes().empty()) require_float(a);
  if (a->rank() < 2 || b->rank() < 2 || !facts.require_equal(a->shape.back(), b->shape.end()[-2])) {
    fail("inner dimensions differ: {} x {}", facts.describe(a->shape), facts.describe(b->shape));
  }
  const Dim& columns = b->shape.back();
  Shape shape = broadcast_shapes(leading_axes(a->shape), leading_axes(b->shape), facts);
  shape.insert(shape.end(), {a->shape.end()[-2], gated ? facts.floor_divide(columns, 2) : columns});
  if (has_bias) require_shape(inputs[kBiasInput], {columns}, "a bias", facts);
  if (has_residual) require_shape(inputs[residual_input()], shape, "a residual", facts);
  return {a->type, shape};
}

void MatMul::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  const int64_t width = result.shape.back();
  if (!is_float(result.type)) {
    // Unsigned arithmetic wraps round, and gives signed operands the right bits too.
    for_each_product<uint64_t>(inputs[0], inputs[1], result, [&](const auto& y, int64_t first) {
      for (int64_t i = 0; i < y.size(); ++i) result.set(first * width + i, y.data()[i]);
    });
    return;
  }
  for_each_product<double>(inputs[0], inputs[1], result, [&](const auto& y, int64_t first) {
    const auto linear = [&](int64_t row, int64_t column) {
      return scale * y(row, column) + (has_bias ? inputs[kBiasInput].get<double>(column) : 0);
    };
    for (int64_t row = 0; row < y.rows(); ++row) {
      for (int64_t column = 0; column < width; ++column) {
        const int64_t at = (first + row) * width + column;
        double value = activate(activation, linear(row, column));
        if (gated) value *= linear(row, width + column);
        if (has_residual) value += inputs[residual_input()].get<double>(at);
        result.set(at, value);
      }
    }
  });
}

bool is_linear_layer(Value node) {
  const auto* matmul = node->as<MatMul>();
  return matmul != nullptr && node->inputs[1]->is_static && node->inputs[1]->rank() == 2 &&
         (!matmul->has_bias || node->inputs[MatMul::kBiasInput]->is_static);
}

}  // namespace ingot
