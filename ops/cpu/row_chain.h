// Joins a LayerNorm to the rounding of its result, so that each row is rounded while it is hot.
#pragma once

#include <memory>
#include <vector>

#include "ops/cpu/kernels.h"

namespace ingot::cpu {

// Replaces neighbours in `kernels`, and returns the kernels that it made. `choices` are by node id.
std::vector<std::unique_ptr<Kernel>> chain_rows(const std::vector<Choice>& choices,
                                                std::vector<const Kernel*>& kernels);

}  // namespace ingot::cpu
