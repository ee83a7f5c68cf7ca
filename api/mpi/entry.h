// The one function that the MPI module exports, with C linkage.
#pragma once

#include "ingot/c_group.h"

namespace ingot {

// The arguments are as for ingot_group_create_mpi. Returns null, or why it failed.
using MpiEntry = const char*(const void* communicator, ingot_exchange* exchange);
inline constexpr const char* kMpiEntry = "ingot_open_mpi";

}  // namespace ingot
