// Folds what surrounds a MatMul into it, and merges those that read one tensor.
#include <cmath>
#include <map>

#include "fusion/patterns.h"
#include "fusion/recognisers.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ingot {
namespace {

// A linear layer taken apart.
struct Layer {
  MatMul op;
  std::string name;
  Value rows, weights, bias = nullptr, residual = nullptr;

  explicit Layer(Value node)
      : op(*node->as<MatMul>()), name(node->name), rows(node->inputs[0]), weights(node->inputs[1]) {
    if (op.has_bias) bias = node->inputs[MatMul::kBiasInput];
    if (op.has_residual) residual = node->inputs[op.residual_input()];
  }

  bool is_affine() const { return op.activation == Activation::none && !op.gated && !residual; }
  const Dim& columns() const { return weights->shape[1]; }

  // Gives the result the leading axes of `shape`, so that no reshapes stand round it.
  Value build(Builder& builder, Shape shape) {
    builder.graph().origin = name;
    shape.back() = weights->shape[0];
    Values inputs{builder.reshape(rows, shape), weights};
    op.has_bias = bias != nullptr;
    op.has_residual = residual != nullptr;
    if (op.has_bias) inputs.push_back(bias);
    if (op.has_residual) inputs.push_back(residual);
    return builder.add(op, inputs);
  }
};

// The linear layer whose rows the value holds, if nothing else needs it.
std::optional<Layer> absorbable_layer(const Rewriter& rewriter, Value value) {
  const Value source = without_reshape(value);
  const bool fits = is_linear_layer(source) && source->type == DType::f32 && value->rank() >= 2 &&
                    value->shape.back() == source->shape.back() && rewriter.has_one_reader(value);
  return fits ? std::optional(Layer(source)) : std::nullopt;
}

Layer side_by_side(Builder& builder, const std::vector<Layer>& layers) {
  Layer merged = layers[0];
  Values weights;
  Values biases;
  for (const Layer& layer : layers) {
    weights.push_back(layer.weights);
    biases.push_back(layer.bias ? layer.bias : builder.filled(DType::f32, 0, {layer.columns()}));
    if (layer.bias) merged.bias = layer.bias;
  }
  merged.weights = builder.concat(weights, 1);
  if (merged.bias) merged.bias = builder.concat(biases, 0);
  return merged;
}

Value fold_addition(Rewriter& rewriter, Value node) {
  for (const auto& [product, other] : operand_orders(node, Function::add)) {
    auto layer = absorbable_layer(rewriter, product);
    if (!layer || layer->residual || product->shape != node->shape) continue;
    if (is_row_vector(other, product) && layer->is_affine()) {
      const Value vector = rewriter.reshape(other, {layer->columns()});
      layer->bias = layer->bias ? rewriter.apply(Function::add, {layer->bias, vector}) : vector;
    } else if (other->shape == node->shape && !other->is_static) {
      layer->residual = other;
    } else {
      continue;
    }
    return layer->build(rewriter, node->shape);
  }
  return nullptr;
}

Value fold_gate(Rewriter& rewriter, Value node) {
  for (const auto& [first, second] : operand_orders(node, Function::multiply)) {
    const auto gate = absorbable_layer(rewriter, first);
    const auto value = absorbable_layer(rewriter, second);
    if (!gate || !value || gate->op.gated || gate->residual || !value->is_affine() ||
        first->shape != second->shape || gate->op.scale != value->op.scale ||
        without_reshape(gate->rows) != without_reshape(value->rows)) {
      continue;
    }
    Layer merged = side_by_side(rewriter, {*gate, *value});
    merged.op.gated = true;
    return merged.build(rewriter, node->shape);
  }
  return nullptr;
}

}  // namespace

Value fold_into_linear_layer(Rewriter& rewriter, Value node) {
  if (const auto* gelu = node->as<Gelu>()) {
    auto layer = absorbable_layer(rewriter, node->inputs[0]);
    if (!layer || !layer->is_affine()) return nullptr;
    layer->op.activation = gelu->activation;
    return layer->build(rewriter, node->shape);
  }
  if (const auto scaled = as_scaled(node)) {
    auto layer = absorbable_layer(rewriter, scaled->value);
    if (!layer || !layer->is_affine() || layer->bias) return nullptr;
    layer->op.scale *= static_cast<float>(scaled->factor);
    return layer->build(rewriter, node->shape);
  }
  return applies(node, Function::add) ? fold_addition(rewriter, node) : fold_gate(rewriter, node);
}

Value fold_matmul_scale(Rewriter& rewriter, Value node) {
  if (node->type != DType::f32) return nullptr;
  const Scaled after = as_scaled(node).value_or(Scaled{node, 1});
  const Value product = without_reshape(after.value);
  const auto* matmul = product->as<MatMul>();
  if (matmul == nullptr) return nullptr;
  if (after.value != node &&
      (matmul->has_bias || matmul->has_residual || matmul->gated ||
       matmul->activation != Activation::none || !rewriter.has_one_reader(after.value))) {
    return nullptr;
  }
  double scale = matmul->scale * after.factor;
  Values inputs = product->inputs;
  for (Value& operand : std::span(inputs).first(2)) {
    for (int step = 0; step < kMostFactorsGathered; ++step) {
      const auto before = as_scaled(operand);
      if (!before) break;
      scale *= before->factor;
      operand = rewriter.reshape(before->value, operand->shape);
    }
  }
  MatMul folded = *matmul;
  folded.scale = static_cast<float>(scale);
  if (!std::isnormal(folded.scale)) return nullptr;
  rewriter.graph().origin = product->name;
  return rewriter.reshape(rewriter.add(folded, inputs), node->shape);
}

void merge_sibling_layers(Rewriter& rewriter) {
  // By fingerprint, since a layer is rebuilt, with the same weights, once its input is.
  using Identity = std::tuple<uint64_t, uint64_t, float>;
  const auto identity = [](const Layer& layer) {
    return Identity{layer.weights->fingerprint, layer.bias ? layer.bias->fingerprint : 0,
                    layer.op.scale};
  };
  const auto mergeable = [](Value node) {
    return is_linear_layer(node) && node->type == DType::f32 && !node->is_static &&
           Layer(node).is_affine();
  };
  std::map<std::tuple<Value, int64_t, float>, std::vector<Layer>> families;
  rewriter.prune();
  for (const Value node : rewriter.graph().nodes()) {
    if (!mergeable(node)) continue;
    const Layer layer(node);
    const int64_t depth = layer.weights->shape[0].constant_term();
    families[{without_reshape(layer.rows), depth, layer.op.scale}].push_back(layer);
  }
  std::map<Identity, std::pair<const std::vector<Layer>*, Dim>> places;
  for (const auto& [input, family] : families) {
    constexpr size_t kLargestFamily = 256;  // each member goes through all of them
    if (family.size() > kLargestFamily) continue;
    Dim first_column;
    for (const Layer& layer : family) {
      // Weights that several families use, as layers with tied weights do, merge only once.
      if (family.size() > 1) places.insert({identity(layer), {&family, first_column}});
      first_column = first_column + layer.columns();
    }
  }
  rewriter.rewrite([&](Rewriter&, Value node) -> Value {
    if (!mergeable(node)) return nullptr;
    const Layer layer(node);
    const auto place = places.find(identity(layer));
    if (place == places.end()) return nullptr;
    const auto& [family, first_column] = place->second;
    Layer merged = side_by_side(rewriter, *family);
    merged.rows = layer.rows;
    return rewriter.slice(merged.build(rewriter, node->shape), -1, first_column, layer.columns());
  });
}

}  // namespace ingot
