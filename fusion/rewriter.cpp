// One pass over the graph, in order.
#include "fusion/rewriter.h"

#include "ops/movement.h"

namespace ingot {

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
  const std::vector<int> uses = followed_.empty() ? std::vector<int>() : graph().use_counts();
  for (Value& value : followed_) {
    while (value != nullptr && uses[value->id] == 0 && !value->is_input()) {
      value = is_reshape(value) ? value->inputs[0] : nullptr;
    }
  }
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
