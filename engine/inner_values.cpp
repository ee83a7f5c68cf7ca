// Follows the file's tensors through fusion, and puts back the wanted ones that it removed.
#include "engine/inner_values.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "fusion/fuse.h"
#include "ops/movement.h"

namespace ingot {
namespace {

// A node as it was before fusion, which deletes nodes and numbers the rest anew.
struct Recipe {
  std::string name;
  Shape shape;
  std::shared_ptr<const Op> op;
  std::vector<int> inputs;
  Tensor constant;
};

std::vector<Recipe> recipes_of(const Graph& graph) {
  std::vector<Recipe> recipes;
  for (const Value node : graph.nodes()) {
    Recipe& recipe =
        recipes.emplace_back(node->name, node->shape, node->op, std::vector<int>(), node->constant);
    for (const Value input : node->inputs) recipe.inputs.push_back(input->id);
  }
  return recipes;
}

// `values` has null for what is gone. Makes those that are needed, and what they need, as they
// were.
void restore(Builder& builder, const std::vector<Recipe>& recipes, std::vector<bool> needed,
             Values& values) {
  const auto ids = std::views::iota(size_t{0}, recipes.size());
  for (const size_t id : ids | std::views::reverse) {
    if (!needed[id] || values[id] != nullptr) continue;
    for (const int input : recipes[id].inputs) needed[input] = true;
  }
  for (const size_t id : ids) {
    if (!needed[id]) continue;
    const Recipe& recipe = recipes[id];
    builder.graph().origin = recipe.name;
    if (values[id] != nullptr) {
      if (values[id]->shape != recipe.shape) values[id] = builder.reshape(values[id], recipe.shape);
      continue;
    }
    Values inputs;
    for (const int input : recipe.inputs) inputs.push_back(values[input]);
    values[id] = recipe.op ? builder.add(recipe.op, inputs) : builder.constant(recipe.constant);
  }
}

}  // namespace

TensorSelection::TensorSelection(const std::vector<std::string>& patterns)
    : names_(patterns.begin(), patterns.end()) {
  for (const std::string& pattern : patterns) {
    if (pattern.find_first_of("*?[") != std::string::npos) wildcards_.push_back(pattern);
  }
}

bool TensorSelection::matches(const NodeOutput& output) const {
  if (names_.contains(output.name)) return true;
  if (output.value->is_static) return false;
  if (follows_plan()) return is_float(output.declared);
  return names_.contains(output.node) ||
         std::ranges::any_of(wildcards_, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), output.name.c_str(), 0) == 0 ||
                  fnmatch(pattern.c_str(), output.node.c_str(), 0) == 0;
         });
}

void InnerValues::build(Builder& builder, const OnnxModel& model, const Values& inputs,
                        bool fusion) {
  Graph& graph = builder.graph();
  std::vector<NodeOutput> all;
  graph.outputs = model.lower(builder, inputs, &all);
  // A branch's output often has the name of its If's.
  std::unordered_set<std::string_view> names;
  std::vector<std::pair<const NodeOutput*, int>> wanted;
  for (const NodeOutput& output : all) {
    if (selection.matches(output) && names.insert(output.name).second) {
      wanted.emplace_back(&output, output.value->id);
    }
  }

  const std::vector<Recipe> recipes = recipes_of(graph);
  Values values = graph.nodes();
  if (fusion) fuse(graph, &values);
  if (selection.follows_plan()) {
    const std::vector<int> uses = graph.use_counts();
    std::unordered_set<Value> seen;
    std::erase_if(wanted, [&](const auto& each) {
      const Value value = values[each.second];
      return value == nullptr || uses[value->id] == 0 ||
             !seen.insert(without_reshape(value)).second;
    });
  }

  outputs.clear();
  std::vector<bool> needed(values.size());
  for (const auto& [output, id] : wanted) {
    outputs.push_back({output->name, output->node, output->operation, values[id] == nullptr});
    needed[id] = true;
  }
  restore(builder, recipes, std::move(needed), values);
  graph.outputs.clear();
  for (const auto& [output, id] : wanted) {
    graph.origin = output->node;
    graph.outputs.push_back(builder.cast(values[id], output->declared));
  }
}

}  // namespace ingot
