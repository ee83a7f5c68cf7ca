// Marks nodes by where they stand relative to Attention.
#include "ops/transformer_layers.h"

#include <algorithm>

#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"

namespace ingot {

bool rounds_activations(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](Value node) {
    const auto* op = node->as<Elementwise>();
    return op != nullptr && op->function == Function::round && !node->is_static;
  });
}

std::vector<bool> find_narrowable(const Graph& graph) {
  const Values& nodes = graph.nodes();
  // Rounding turns any small error into a whole step.
  if (rounds_activations(graph)) return std::vector<bool>(nodes.size());

  std::vector<bool> after(nodes.size());
  for (const Value node : nodes) {
    after[node->id] = node->as<Attention>() != nullptr ||
                      std::ranges::any_of(node->inputs, [&](Value in) { return after[in->id]; });
  }
  // Walks back from Q, K and V as far as the first MatMul.
  std::vector<bool> feeds(nodes.size());
  std::vector<bool> narrowable(nodes.size());
  for (auto place = nodes.rbegin(); place != nodes.rend(); ++place) {
    const Value node = *place;
    const bool is_attention = node->as<Attention>() != nullptr;
    narrowable[node->id] = is_attention || (is_linear_layer(node) && !node->is_static &&
                                            (after[node->id] || feeds[node->id]));
    if (is_attention) {
      for (size_t i = 0; i < 3; ++i) feeds[node->inputs[i]->id] = true;
    } else if (feeds[node->id] && node->as<MatMul>() == nullptr) {
      for (const Value input : node->inputs) feeds[input->id] = true;
    }
  }
  return narrowable;
}

const Dim* whole_text_length(const Graph& graph) {
  const Dim* length = nullptr;
  for (const Value node : graph.nodes()) {
    const auto* op = node->as<Attention>();
    if (op == nullptr) continue;
    if (op->cache_layer) return nullptr;
    if (length == nullptr && !op->band_high) length = &op->keys;
  }
  return length;
}

}  // namespace ingot
