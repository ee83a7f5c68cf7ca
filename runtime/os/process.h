// Two things that only the C library knows: which build this is, and where the heap has gaps.
#pragma once

#include <string>

namespace ingot {

// The linker's hash of the program or library that holds this code, or nothing if it wrote none.
std::string build_id();

// Gives freed memory back to the system, where the allocator would keep it resident.
void release_free_heap();

}  // namespace ingot
