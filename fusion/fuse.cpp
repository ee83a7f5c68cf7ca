// The order of the passes.
#include "fusion/fuse.h"

#include "fusion/patterns.h"
#include "fusion/recognisers.h"

namespace ingot {
namespace {

std::vector<Unfused> report(const Graph& graph, const Refusals& refusals) {
  std::vector<Unfused> left;
  for (const Value node : graph.nodes()) {
    if (node->is_static) continue;
    if (node->as<Softmax>() != nullptr) {
      const auto refusal = refusals.find(node->name);
      left.push_back({node->name, "Softmax",
                      refusal != refusals.end()
                          ? refusal->second
                          : "something other than a product with values reads its result"});
    } else if (applies(node, Function::erf)) {
      left.push_back({node->name, "Erf", "the formula round it does not compute Gelu"});
    } else if (applies(node, Function::sqrt)) {
      left.push_back({node->name, "Sqrt", "it does not normalise rows by their own variance"});
    }
  }
  return left;
}

}  // namespace

std::vector<Unfused> fuse(Graph& graph, Values* followed) {
  Rewriter rewriter(graph);
  if (followed != nullptr) rewriter.follow(*followed);
  rewriter.rewrite(recognise_layer_norm);
  rewriter.rewrite(recognise_activation);
  rewriter.rewrite(recognise_softmax);
  rewriter.rewrite(recognise_rotary);
  // These count readers, so they come after the passes that remove some.
  rewriter.rewrite(fold_into_layer_norm);
  rewriter.rewrite(fold_into_linear_layer);
  // Attention then finds Q, K and V as views of one tensor.
  merge_sibling_layers(rewriter);
  Refusals refusals;
  rewriter.rewrite(
      [&](Rewriter&, Value node) { return recognise_attention(rewriter, node, refusals); });
  rewriter.rewrite(fold_matmul_scale);
  return report(graph, refusals);
}

}  // namespace ingot
