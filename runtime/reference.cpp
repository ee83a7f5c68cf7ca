// Evaluates nodes one by one, each into memory of its own.
#include "runtime/reference.h"

#include <unordered_map>

#include "runtime/cancellation.h"
#include "runtime/error.h"
#include "runtime/tensor_file.h"

namespace ingot {
namespace {

using Known = std::unordered_map<Value, Tensor>;

std::vector<Tensor> evaluate_nodes(const Values& wanted, Known known, Bindings bindings) {
  const Values nodes = ancestors(wanted);
  std::unordered_map<Value, int> readers;
  for (const Value node : wanted) ++readers[node];
  for (const Value node : nodes) {
    for (const Value input : node->inputs) ++readers[input];
  }
  for (const Value node : nodes) {
    if (node->is_constant()) known[node] = node->constant;
    if (!node->op) continue;
    throw_if_cancelled();
    std::vector<Tensor> inputs;
    for (const Value input : node->inputs) {
      inputs.push_back(known.at(input));
      if (--readers[input] == 0) known.erase(input);
    }
    in_context([&] { return node->describe(); },
               [&] {
                 known[node] = Tensor::zeros(node->type, evaluate(node->shape, bindings));
                 node->op->evaluate(inputs, known[node], bindings);
               });
  }
  std::vector<Tensor> results;
  results.reserve(wanted.size());
  for (const Value node : wanted) results.push_back(known.at(node));
  return results;
}

}  // namespace

std::vector<Tensor> evaluate_reference(const Graph& graph, std::span<const Tensor> inputs,
                                       Bindings bindings) {
  Known known;
  for (size_t i = 0; i < inputs.size(); ++i) known[graph.inputs()[i]] = inputs[i];
  return evaluate_nodes(graph.outputs, std::move(known), bindings);
}

Tensor evaluate_static(Value value) {
  return value->is_constant() ? value->constant : evaluate_nodes({value}, {}, {})[0];
}

void release_sources(Value value) {
  for (const Value node : ancestors({value})) {
    if (const MappedFile* file = file_of(node->constant)) file->release(node->constant.bytes());
  }
}

}  // namespace ingot
