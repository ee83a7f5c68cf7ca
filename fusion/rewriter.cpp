// One pass over the graph, in order.
#include "fusion/rewriter.h"

#include "ops/movement.h"

namespace ingot {
namespace {

// Replaces each value that nothing reads by a reshaping of it that something does, or by null.
void move_to_live_nodes(Builder& builder, std::span<Value> values) {
  const std::vector<int> uses = builder.graph().use_counts();
  std::unordered_map<Value, Values> views;  // by their source
  for (const Value node : builder.graph().nodes()) {
    if (uses[node->id] > 0 && node->as<ViewOp>() != nullptr) views[node->inputs[0]].push_back(node);
  }
  const auto live = [&](Value value) -> Value {
    const auto is_live = [&] { return uses[value->id] > 0 || value->is_input(); };
    while (!is_live() && is_reshape(value)) value = value->inputs[0];
    if (is_live()) return value;
    if (value->is_static || value->as<ViewOp>() == nullptr) return nullptr;
    // A reshaping of a view is another view of its source.
    for (const Value view : views[value->inputs[0]]) {
      if (view->count() == value->count() && builder.reshape(value, view->shape) == view)
        return view;
    }
    return nullptr;
  };
  for (Value& value : values) {
    if (value != nullptr) value = live(value);
  }
}

}  // namespace

void Rewriter::rewrite(const Rule& rule) {
  prune();
  readers_.clear();
  const std::vector<int> uses = graph().use_counts();
  Values rebuilt = graph().nodes();
  for (Value& node : rebuilt) {
    const int readers = uses[node->id];
    if (node->op) {
      graph().origin = node->name;
      Values inputs = node->inputs;
      for (Value& input : inputs) input = rebuilt[input->id];
      if (inputs != node->inputs) node = add(node->op, inputs);
      if (const Value better = node->op ? rule(*this, node) : nullptr) node = better;
    }
    readers_[node] += readers;
  }
  for (Value& output : graph().outputs) output = rebuilt[output->id];
  for (Value& value : followed_) {
    if (value != nullptr) value = rebuilt[value->id];
  }
  prune();
}

void Rewriter::prune() {
  if (!followed_.empty()) move_to_live_nodes(*this, followed_);
  graph().prune();
}

bool Rewriter::has_one_reader(Value value) const {
  for (;; value = value->inputs[0]) {
    const auto entry = readers_.find(value);
    if (entry != readers_.end() && entry->second > 1) return false;
    if (!is_reshape(value)) return true;
  }
}

}  // namespace ingot
