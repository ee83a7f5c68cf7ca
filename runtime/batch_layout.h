// Where each sequence's part of each value starts, in one batch.
#pragma once

#include <vector>

#include "runtime/backend.h"

namespace ingot {

class BatchLayout {
 public:
  explicit BatchLayout(const Graph& graph);

  // Allocates only for more sequences than ever before. Fails beyond kMaxElements.
  void update(std::span<const Sequence> sequences);

  // In elements. All sequences share a static value, so each finds it at 0.
  int64_t offset(Value value, size_t sequence) const {
    return value->is_static ? 0 : offsets(value)[sequence];
  }
  int64_t count(Value value, size_t sequence) const {
    return offsets(value)[sequence + 1] - offsets(value)[sequence];
  }
  int64_t total(Value value) const { return offsets(value)[value->is_static ? 1 : sequences_]; }

 private:
  const int64_t* offsets(Value value) const {
    return offsets_.data() + count_of_node_[value->id] * (sequences_ + 1);
  }

  std::vector<Dim> counts_;  // few, since most values have the size of some other
  std::vector<size_t> count_of_node_;
  std::vector<int64_t> offsets_;
  size_t sequences_ = 0;
};

}  // namespace ingot
