// Follows one set of coordinates back through the graph.
#pragma once

#include <optional>

#include "fusion/builder.h"
#include "ops/attention.h"

namespace ingot {

// A value as read at the coordinates of the pattern being matched: `view` maps them into it.
struct Trace {
  Value value;
  View view;

  // The same elements, found as far back through Views as can be proved.
  Trace through_views(const Facts& facts) const;
  // For an Elementwise value: the operand's elements that go into those of this trace.
  std::optional<Trace> operand(size_t index, const Facts& facts) const;
  // Whether coordinate `own` goes once through the value's `axis`, and no other moves along it.
  bool runs_along(size_t own, int axis, const Facts& facts) const;
};

// An operand of Attention.
struct StridedOperand {
  Value value;
  Attention::Strides strides;
};
// From a trace of [batch, head, row, column]. Copies it only if strides cannot describe it.
StridedOperand strided_operand(Builder& builder, const Trace& trace, bool dense_columns);

}  // namespace ingot
