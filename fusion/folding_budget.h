// Bounds the arithmetic on constants, of which a small file could ask any amount.
#pragma once

#include <cstdint>

#include "runtime/graph.h"

namespace ingot {

// Work is counted in elements computed, and in terms of products. Larger files are allowed more.
class FoldingBudget {
 public:
  void allow_for_file_bytes(uint64_t bytes) { file_bytes_ = static_cast<double>(bytes); }
  double spent() const { return spent_; }

  // Whether a static value may be evaluated now. If not, it can stay a node.
  bool try_to_spend_on(Value value);
  // For what the graph's form depends on. These have more room, and fail beyond it.
  void spend_on(Value value);
  void spend(double work);

  // Fails if the static values that are left in a pruned graph are too much for a backend.
  void check_the_rest(const Graph& graph) const;

 private:
  double allowance() const;

  double file_bytes_ = 0, spent_ = 0;
};

}  // namespace ingot
