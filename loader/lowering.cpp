// Lowers blocks step by step.
#include "loader/lowering.h"

#include "loader/call.h"
#include "runtime/cancellation.h"
#include "runtime/error.h"

namespace ingot {
namespace {

// Each of our nodes has a copy, and one of the file's may become any number of them.
std::string_view shortened(std::string_view name) {
  constexpr size_t kLongestName = 1024;
  return name.substr(0, kLongestName);
}

}  // namespace

Operand Lowering::carry(Value value) const {
  const DType carried = carried_type(value->type);
  return {carried == value->type ? value : builder_.cast(value, carried), value->type};
}

std::vector<Operand> Lowering::run(const Block& block) {
  for (const auto& [slot, initializer] : block.constants) {
    if (at(slot).value) continue;  // an input overrides its default
    builder_.graph().origin = shortened(initializer->name);
    at(slot) = carry(builder_.constant(initializer->tensor));
  }
  for (const Step& step : block.steps) {
    throw_if_cancelled();
    in_context([&] { return step.node->describe(); }, [&] { run(step); });
  }
  std::vector<Operand> outputs;
  outputs.reserve(block.outputs.size());
  for (const Slot slot : block.outputs) outputs.push_back(at(slot));
  return outputs;
}

void Lowering::run(const Step& step) {
  builder_.graph().origin = shortened(step.node->name);
  const SourceNode& node = *step.node;
  const size_t first_inside = inner_ != nullptr ? inner_->size() : 0;
  const std::vector<Operand> results = step.op ? Call(*this, step).lower() : run(step.blocks[0]);
  if (inner_ != nullptr && !step.op) {
    // A function's names repeat in each call.
    for (NodeOutput& inside : std::span(*inner_).subspan(first_inside)) {
      inside.name.insert(0, node.name + "/");
      inside.node.insert(0, node.name + "/");
    }
  }
  for (size_t index = 0; index < step.outputs.size(); ++index) {
    if (step.outputs[index] == kNoSlot) continue;
    if (index >= results.size() || !results[index].value) {
      fail("output {} is read, but the node does not give it", index);
    }
    const Operand& result = at(step.outputs[index]) = results[index];
    if (inner_ == nullptr) continue;
    inner_->push_back(
        {node.outputs[index], node.name, node.op_type, result.value, result.declared});
  }
}

}  // namespace ingot
