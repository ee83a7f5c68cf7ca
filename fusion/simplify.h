// The rules behind Builder::add. Each looks at a node that is not yet in the graph, whose inputs
// are in normal form, and returns a simpler value or null.
#pragma once

#include "fusion/builder.h"

namespace ingot {

Value simplify_sizes(Builder& builder, const Node& node);
Value simplify_movement(Builder& builder, const Node& node);
Value simplify_arithmetic(Builder& builder, const Node& node);

}  // namespace ingot
