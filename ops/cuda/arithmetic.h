// Chooses each node's arithmetic: f16 where the level allows it and the probe finds room.
#pragma once

#include <optional>
#include <set>

#include "ops/cuda/plan.h"

namespace ingot::cuda {

// One for a model, so that a plan without a probe keeps to what earlier probes found.
class ArithmeticChoice {
 public:
  explicit ArithmeticChoice(Precision precision) : precision_(precision) {}

  Plan plan(const Graph& graph, const Batch* probe, Weights& weights, DeviceInfo device);

 private:
  std::vector<Arithmetic> choose(const Graph& graph) const;
  // Whether that changed anything.
  bool widen(Value node);

  Precision precision_;
  std::set<uint64_t> wide_layers_;  // the fingerprints of their weights
  bool wide_attention_ = false;
  // All of a model's plans share the cache, so the first that has one settles its type.
  std::optional<bool> wide_cache_;
};

}  // namespace ingot::cuda
