// A graph specialised to facts about its inputs, with its kernels chosen.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fusion/builder.h"
#include "fusion/fuse.h"
#include "runtime/backend.h"

namespace ingot {

struct Plan {
  Graph graph;
  std::vector<Unfused> unfused;
  std::unique_ptr<Program> program;

  // Fails, naming the input, if one that indexes a table holds a value outside it.
  void check_indices(size_t input, const void* data, int64_t count) const;
  // The most that `positions` can be before the graph reads past the end of a constant table.
  std::optional<int64_t> table_limit(const Dim& positions) const;
  // The rows of the table that an input indexes, or 0 if it indexes none.
  std::vector<int64_t> table_rows;
};

// Calls `build` on an empty graph, again and again until it does not throw Respecialise. It is
// given the inputs that have to be constants. Sets all of the plan but its program.
using BuildGraph = std::function<void(Builder&, const std::vector<std::string>& constant_inputs)>;
void specialise(Plan& plan, Facts facts, const BuildGraph& build);

}  // namespace ingot
