// Adds, shares and removes nodes.
#include "runtime/graph.h"

#include <algorithm>
#include <unordered_set>

#include "runtime/error.h"

namespace ingot {
namespace {

uint64_t mix(uint64_t hash, uint64_t next) {
  const uint64_t pair[] = {hash, next};
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(pair), sizeof pair});
}

uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

// A mapped tensor is known by its address, so that its pages are not read.
uint64_t hash_of(const Tensor& tensor) {
  auto hash = static_cast<uint64_t>(tensor.type);
  for (const int64_t size : tensor.shape) hash = mix(hash, size);
  if (tensor.mapped) return mix(hash, reinterpret_cast<uintptr_t>(tensor.data));
  return mix(hash, hash_of({tensor.as<const char>(), tensor.bytes().size()}));
}

bool same(const Node& a, const Node& b) {
  if (a.type != b.type || a.shape != b.shape || a.inputs != b.inputs || !a.op != !b.op) {
    return false;
  }
  if (a.op) return a.op->name() == b.op->name() && a.op->attributes() == b.op->attributes();
  return a.constant.data == b.constant.data ||
         std::ranges::equal(a.constant.bytes(), b.constant.bytes());
}

bool all_constant(const std::vector<Dim>& dims) {
  return std::ranges::all_of(dims, &Dim::is_constant);
}

}  // namespace

std::string Node::describe() const {
  if (is_input()) return std::format("input \"{}\"", name);
  return std::format("node \"{}\" ({})", name, op ? op->name() : "Constant");
}

Value Graph::add_input(std::string name, DType type, Shape shape) {
  const uint64_t fingerprint = hash_of(name);
  return inputs_.emplace_back(insert({.name = std::move(name),
                                      .type = type,
                                      .shape = std::move(shape),
                                      .fingerprint = fingerprint}));
}

Value Graph::add_constant(Tensor tensor) {
  Node node{.type = tensor.type,
            .shape = Shape(tensor.shape.begin(), tensor.shape.end()),
            .is_static = true,
            .fingerprint = hash_of(tensor)};
  node.constant = std::move(tensor);
  return intern(std::move(node));
}

Value Graph::add(std::shared_ptr<const Op> op, Values inputs) {
  TensorType result = op->infer(inputs, facts);
  Node node{.type = result.type, .shape = std::move(result.shape)};
  node.is_static = all_constant(op->dims()) && std::ranges::all_of(inputs, &Node::is_static);
  node.fingerprint = mix(hash_of(op->name()), hash_of(op->attributes()));
  for (const Value input : inputs) node.fingerprint = mix(node.fingerprint, input->fingerprint);
  node.op = std::move(op);
  node.inputs = std::move(inputs);
  return intern(std::move(node));
}

Value Graph::intern(Node node) {
  const auto [first, last] = by_fingerprint_.equal_range(node.fingerprint);
  for (auto entry = first; entry != last; ++entry) {
    if (same(*entry->second, node)) return entry->second;
  }
  node.name = origin;
  const Value added = insert(std::move(node));
  by_fingerprint_.emplace(added->fingerprint, added);
  return added;
}

Value Graph::insert(Node node) {
  if (storage_.size() == kMaxNodes) fail("the graph is over the limit of {} nodes", kMaxNodes);
  element_count(evaluate(node.shape, facts.examples()));
  node.id = static_cast<int>(storage_.size());
  return order_.emplace_back(storage_.emplace_back(std::make_unique<Node>(std::move(node))).get());
}

void Graph::prune() {
  const std::vector<int> uses = use_counts();
  const auto dead = [&](Value node) { return uses[node->id] == 0 && !node->is_input(); };
  std::erase_if(by_fingerprint_, [&](const auto& entry) { return dead(entry.second); });
  std::erase_if(order_, dead);
  std::erase_if(storage_, [&](const auto& node) { return dead(node.get()); });
  for (int id = 0; const auto& node : storage_) node->id = id++;
}

std::vector<int> Graph::use_counts() const {
  std::vector<int> uses(order_.size());
  for (const Value output : outputs) ++uses[output->id];
  for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
    if (uses[(*node)->id] == 0) continue;
    for (const Value input : (*node)->inputs) ++uses[input->id];
  }
  return uses;
}

Values ancestors(const Values& roots) {
  std::unordered_set<Value> seen(roots.begin(), roots.end());
  Values found(seen.begin(), seen.end());
  for (size_t next = 0; next < found.size(); ++next) {
    for (const Value input : found[next]->inputs) {
      if (seen.insert(input).second) found.push_back(input);
    }
  }
  std::ranges::sort(found, {}, &Node::id);
  return found;
}

}  // namespace ingot
