// Sums the sequences' element counts.
#include "runtime/batch_layout.h"

#include <unordered_map>

#include "runtime/error.h"

namespace ingot {

BatchLayout::BatchLayout(const Graph& graph) {
  std::unordered_map<std::string, size_t> places;
  for (const Value node : graph.nodes()) {
    const Dim count = node->count();
    const auto [place, is_new] = places.try_emplace(count.to_string(), counts_.size());
    count_of_node_.push_back(place->second);
    if (is_new) counts_.push_back(count);
  }
}

void BatchLayout::update(std::span<const Sequence> sequences) {
  sequences_ = sequences.size();
  offsets_.resize(counts_.size() * (sequences_ + 1) + 1);
  int64_t* next = offsets_.data();
  for (const Dim& count : counts_) {
    int64_t total = *next++ = 0;
    for (const Sequence& sequence : sequences) {
      const int64_t own = count.evaluate(sequence.bindings);
      if (own < 0 || own > kMaxElements - total) {
        fail("a tensor of {} elements is outside the limit of {}", own, kMaxElements);
      }
      *next++ = total += own;
    }
  }
}

}  // namespace ingot
