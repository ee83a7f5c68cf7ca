// Finds the buffers' lifetimes, and turns the memory plan into addresses.
#include "ops/cpu/placement.h"

#include <algorithm>

#include "ops/movement.h"

namespace ingot::cpu {
namespace {

// The examples may be as small as one token, which would hide how much a value grows.
size_t typical_bytes(Value node) {
  constexpr double kTypicalSize = 64;
  const Dim count = node->count();
  double elements = count.constant_term();
  for (const Dim::Term& term : count.terms()) {
    double product = term.coefficient;
    for (const uint8_t symbol : term.symbols) product *= symbol == 0 ? 1 : kTypicalSize;
    elements += product;
  }
  return static_cast<size_t>(std::clamp<double>(elements, 0, kMaxElements)) * size_of(node->type);
}

// A reshape that is not static may still have a static source, which holds only one sequence.
bool is_alias(Value node) {
  return !node->is_static && is_reshape(node) && !node->inputs[0]->is_static;
}

Value storage_of(Value node) {
  while (is_alias(node)) node = node->inputs[0];
  return node;
}

}  // namespace

bool is_computed(Value node) { return node->op && !node->is_static && !is_alias(node); }

Placement::Placement(const Graph& graph) : graph_(graph) {
  std::vector<bool> is_output(graph.nodes().size());
  for (const Value output : graph.outputs) {
    const Value storage = storage_of(output);
    written_in_place_.push_back(is_computed(storage) && !is_output[storage->id] ? storage
                                                                                : nullptr);
    is_output[storage->id] = true;
  }
  std::vector<int> last_use(graph.nodes().size());
  for (const Value node : graph.nodes()) {
    if (is_alias(node)) reshapes_.push_back(node);
    if (is_computed(node) && !is_output[node->id]) in_arena_.push_back(node);
    last_use[node->id] = node->id;
    for (const Value input : node->inputs) last_use[storage_of(input)->id] = node->id;
  }
  std::vector<BufferLifetime> lifetimes;
  for (const Value node : in_arena_) {
    lifetimes.push_back({node->id, last_use[node->id], typical_bytes(node)});
  }
  plan_ = MemoryPlan(lifetimes);
}

Placement::Addresses Placement::make_addresses() const {
  return {std::vector<std::byte*>(graph_.nodes().size()), std::vector<size_t>(in_arena_.size()),
          std::vector<size_t>(in_arena_.size())};
}

void Placement::place(const Batch& batch, const BatchLayout& layout, PageBuffer& arena,
                      Addresses& addresses) const {
  std::vector<std::byte*>& of_node = addresses.of_node;
  for (size_t i = 0; i < in_arena_.size(); ++i) {
    addresses.bytes[i] = layout.total(in_arena_[i]) * size_of(in_arena_[i]->type);
  }
  arena.reserve(plan_.place(addresses.bytes, addresses.offsets));
  for (size_t i = 0; i < in_arena_.size(); ++i) {
    of_node[in_arena_[i]->id] = arena.data() + addresses.offsets[i];
  }
  for (size_t i = 0; i < graph_.inputs().size(); ++i) {
    of_node[graph_.inputs()[i]->id] = static_cast<std::byte*>(const_cast<void*>(batch.inputs[i]));
  }
  for (size_t i = 0; i < written_in_place_.size(); ++i) {
    if (const Value node = written_in_place_[i]) {
      of_node[node->id] = static_cast<std::byte*>(batch.outputs[i]);
    }
  }
  for (const Value node : reshapes_) of_node[node->id] = of_node[node->inputs[0]->id];
}

void Placement::copy_outputs(const Batch& batch, const BatchLayout& layout,
                             const Addresses& addresses) const {
  for (size_t i = 0; i < written_in_place_.size(); ++i) {
    if (written_in_place_[i]) continue;
    const Value output = graph_.outputs[i];
    const size_t size = size_of(output->type);
    auto* to = static_cast<std::byte*>(batch.outputs[i]);
    for (size_t sequence = 0; sequence < batch.sequences.size(); ++sequence) {
      to = std::copy_n(addresses.of_node[output->id] + layout.offset(output, sequence) * size,
                       layout.count(output, sequence) * size, to);
    }
  }
}

}  // namespace ingot::cpu
