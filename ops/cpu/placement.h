// Where each value of a graph lives during a run: in the caller's memory, or in the arena.
#pragma once

#include <vector>

#include "runtime/batch_layout.h"
#include "runtime/memory_plan.h"
#include "runtime/os/page_buffer.h"

namespace ingot::cpu {

// Whether a kernel writes the node. A reshape shares its input's memory.
bool is_computed(Value node);

class Placement {
 public:
  explicit Placement(const Graph& graph);

  // One runner's addresses. The caller sets those of static values, once.
  struct Addresses {
    std::vector<std::byte*> of_node;
    std::vector<size_t> bytes, offsets;  // of the arena's buffers
  };
  Addresses make_addresses() const;
  void place(const Batch& batch, const BatchLayout& layout, PageBuffer& arena,
             Addresses& addresses) const;
  // Writes the outputs that no kernel wrote in place: inputs, static values and repeats.
  void copy_outputs(const Batch& batch, const BatchLayout& layout,
                    const Addresses& addresses) const;

 private:
  const Graph& graph_;
  Values in_arena_, reshapes_;
  Values written_in_place_;  // for each output: the node that is written there, or null
  MemoryPlan plan_;
};

}  // namespace ingot::cpu
