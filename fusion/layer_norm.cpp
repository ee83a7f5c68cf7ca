// Recognises LayerNorm and RMSNorm: d / sqrt(mean(d^2) + epsilon), where d is x or x - mean(x).
#include "ops/layer_norm.h"

#include <cmath>

#include "fusion/known_values.h"
#include "fusion/patterns.h"
#include "fusion/recognisers.h"
#include "ops/movement.h"

namespace ingot {
namespace {

// Whether the value has one element for each row of `rows`, placed to broadcast along it.
bool is_column(Value value, Value rows) {
  Shape shape = rows->shape;
  if (shape.empty()) return false;
  shape.back() = 1;
  return value->shape == shape;
}

// The tensor whose rows of `width` elements the value averages, or null.
Value averaged(Value value, const Dim& width) {
  value = without_reshape(value);
  Reduction wanted = Reduction::mean;
  if (const auto scaled = as_scaled(value); scaled && width.is_constant()) {
    if (std::abs(scaled->factor * width.constant_term() - 1) > 1e-6) return nullptr;
    value = without_reshape(scaled->value);
    wanted = Reduction::sum;
  }
  const auto* reduce = value->as<Reduce>();
  if (reduce == nullptr || reduce->reduction != wanted) return nullptr;
  const Value rows = value->inputs[0];
  const bool along_rows = reduce->axis == rows->rank() - 1 && rows->shape.back() == width;
  return along_rows ? without_reshape(rows) : nullptr;
}

bool is_square(Value square, Value x) {
  if (square == nullptr) return false;
  const bool product =
      applies(square, Function::multiply) && square->inputs[0] == square->inputs[1];
  const Value base = product ? square->inputs[0] : operand_beside(square, Function::power, 2);
  return base != nullptr && without_reshape(base) == without_reshape(x);
}

bool is_mean_square(Value value, Value x) { return is_square(averaged(value, x->shape.back()), x); }

// The x of x - mean(x), or null.
Value uncentred(Value value) {
  if (!applies(value, Function::subtract)) return nullptr;
  const Value x = value->inputs[0];
  const Value mean = value->inputs[1];
  return is_column(mean, x) && averaged(mean, x->shape.back()) == without_reshape(x) ? x : nullptr;
}

// Whether the value is mean(d^2), or for a centred d its equal, mean(x^2) - mean(x)^2.
bool is_variance(Value value, Value deviation) {
  if (is_mean_square(value, deviation)) return true;
  const Value x = uncentred(deviation);
  return x != nullptr && applies(value, Function::subtract) &&
         is_mean_square(value->inputs[0], x) && is_square(value->inputs[1], deviation->inputs[1]);
}

Value radicand(Value root) {
  root = without_reshape(root);
  if (applies(root, Function::sqrt)) return root->inputs[0];
  return operand_beside(root, Function::power, 0.5);
}

Value radicand_of_inverse(Value inverse) {
  inverse = without_reshape(inverse);
  if (applies(inverse, Function::divide) && uniform_number(inverse->inputs[0]) == 1) {
    return radicand(inverse->inputs[1]);
  }
  if (const Value root = operand_beside(inverse, Function::power, -1)) return radicand(root);
  return operand_beside(inverse, Function::power, -0.5);
}

Value normalise(Rewriter& rewriter, Value deviation, Value under_root) {
  if (under_root == nullptr) return nullptr;
  Value variance = without_reshape(under_root);
  double epsilon = 0;
  for (const auto& [term, other] : operand_orders(variance, Function::add)) {
    if (const auto number = uniform_number(other)) {
      variance = term;
      epsilon = *number;
    }
  }
  if (!is_variance(variance, deviation)) return nullptr;
  const Value x = uncentred(deviation);
  return rewriter.add(LayerNorm{.epsilon = static_cast<float>(epsilon), .centred = x != nullptr},
                      {x != nullptr ? x : deviation});
}

}  // namespace

Value recognise_layer_norm(Rewriter& rewriter, Value node) {
  if (node->type != DType::f32) return nullptr;
  if (applies(node, Function::divide) && is_column(node->inputs[1], node->inputs[0])) {
    return normalise(rewriter, node->inputs[0], radicand(node->inputs[1]));
  }
  for (const auto& [deviation, factor] : operand_orders(node, Function::multiply)) {
    if (!is_column(factor, deviation)) continue;
    if (const Value fused = normalise(rewriter, deviation, radicand_of_inverse(factor))) {
      return fused;
    }
  }
  return nullptr;
}

Value fold_into_layer_norm(Rewriter& rewriter, Value node) {
  const bool scales = applies(node, Function::multiply);
  for (const auto& [rows, vector] :
       operand_orders(node, scales ? Function::multiply : Function::add)) {
    const Value source = without_reshape(rows);
    const auto* norm = source->as<LayerNorm>();
    if (norm == nullptr || norm->has_beta || (scales && norm->has_gamma)) continue;
    if (!is_row_vector(vector, rows) || rows->shape.back() != source->shape.back() ||
        !rewriter.has_one_reader(rows)) {
      continue;
    }
    LayerNorm folded = *norm;
    (scales ? folded.has_gamma : folded.has_beta) = true;
    Values inputs = source->inputs;
    inputs[0] = rewriter.reshape(inputs[0], node->shape);
    inputs.push_back(rewriter.reshape(vector, {vector->count()}));
    rewriter.graph().origin = source->name;
    return rewriter.add(folded, inputs);
  }
  return nullptr;
}

}  // namespace ingot
