// Runs the probe in f16, and widens the nodes whose operands come near its limit.
//
// TF32 has f16's precision and f32's range, so it keeps the level's promise where bf16 would not.
#include "ops/cuda/arithmetic.h"

#include <algorithm>
#include <utility>

#include "ops/attention.h"
#include "ops/cuda/runner.h"
#include "ops/transformer_layers.h"

namespace ingot::cuda {
namespace {

// 8192, which leaves a factor of 8 for real text. Infinity and NaN have larger bits still.
constexpr uint16_t kTooLarge = 0x7000, kMagnitude = 0x7fff, kInfinity = 0x7c00;

uint16_t largest_bits(const Frame& frame, BufferId id) {
  const Operand operand = frame.operand(id);
  std::vector<uint16_t> halves(frame.sizes.total(operand.start));
  frame.workspace.stream.copy(halves.data(), operand.data, halves.size() * sizeof(uint16_t));
  frame.workspace.stream.wait();
  uint16_t largest = 0;
  for (const uint16_t bits : halves) largest = std::max<uint16_t>(largest, bits & kMagnitude);
  return largest;
}

}  // namespace

std::vector<Arithmetic> ArithmeticChoice::choose(const Graph& graph) const {
  std::vector<Arithmetic> chosen(graph.nodes().size(), Arithmetic::f32);
  if (precision_ == Precision::exact) return chosen;
  const std::vector<bool> narrowable = find_narrowable(graph);
  for (const Value node : graph.nodes()) {
    if (!narrowable[node->id]) continue;
    const auto* attention = node->as<Attention>();
    const bool wide = attention == nullptr     ? wide_layers_.contains(node->inputs[1]->fingerprint)
                      : attention->cache_layer ? wide_cache_.value_or(wide_attention_)
                                               : wide_attention_;
    chosen[node->id] = wide ? Arithmetic::tf32 : Arithmetic::f16;
  }
  return chosen;
}

bool ArithmeticChoice::widen(Value node) {
  if (node->as<Attention>() != nullptr) return !std::exchange(wide_attention_, true);
  return wide_layers_.insert(node->inputs[1]->fingerprint).second;
}

Plan ArithmeticChoice::plan(const Graph& graph, const Batch* probe, Weights& weights,
                            DeviceInfo device) {
  Plan plan = make_plan(graph, choose(graph), weights);
  bool again = probe != nullptr && !probe->sequences.empty() && precision_ != Precision::exact;
  while (std::exchange(again, false)) {
    std::multimap<int, BufferId> by_writer;
    for (BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
      const Buffer& buffer = plan.buffers[id];
      if (!buffer.narrowed_for.empty()) by_writer.emplace(buffer.lifetime.first_step, id);
    }
    // After an overflow, later values say nothing until the probe has run again.
    bool spoiled = false;
    DeviceWorkspace workspace(device);
    PlanRunner(plan, workspace).probe(*probe, [&](Value node, const Frame& frame) {
      if (spoiled) return;
      for (auto [entry, end] = by_writer.equal_range(node->id); entry != end; ++entry) {
        const uint16_t largest = largest_bits(frame, entry->second);
        if (largest < kTooLarge) continue;
        for (const Value reader : plan.buffers[entry->second].narrowed_for) again |= widen(reader);
        spoiled |= largest >= kInfinity;
      }
    });
    if (again) plan = make_plan(graph, choose(graph), weights);
  }
  if (!plan.cache_layers.empty() && !wide_cache_) wide_cache_ = wide_attention_;
  weights.drop_unused();
  return plan;
}

}  // namespace ingot::cuda
