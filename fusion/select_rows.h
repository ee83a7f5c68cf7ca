// Computes only the rows of an output that are wanted.
#pragma once

#include "fusion/builder.h"

namespace ingot {

// `output` is the graph's only output, and holds `length` rows. Returns those at the i64 `indices`,
// as a matrix, selected as early as operators that work row by row allow.
Value select_rows(Builder& builder, Value output, const Dim& length, Value indices);

// Where one row of each sequence is all that is read, as by a classifier's head, computes only
// that.
void select_single_rows(Graph& graph);

}  // namespace ingot
