// Puts a block's steps in order, and drops those that its outputs do not need.
#pragma once

#include "loader/link.h"

namespace ingot {

// The block defines the slots in [first, end); lower ones become its captures. Steps that are in
// order stay so. Fails on a cycle.
void order_and_prune(Block& block, Slot first, Slot end);

}  // namespace ingot
