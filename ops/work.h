// Counts the arithmetic and the memory traffic that a node cannot avoid.
#pragma once

#include <span>

#include "runtime/backend.h"

namespace ingot {

struct Work {
  // Two for each term of a product, less the keys outside Attention's band. Any other operator
  // counts one for each element, or none if it only moves them.
  double operations = 0;
  double bytes = 0;  // of the result and the operands, each once, but for the packed ones
  // A linear layer's weights, or cached keys and values. A backend chooses their format.
  double packed_numbers = 0;
};

Work work_of(Value node, std::span<const Sequence> sequences);

}  // namespace ingot
