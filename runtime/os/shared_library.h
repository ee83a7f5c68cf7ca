// Optional modules, loaded on demand.
#pragma once

#include <string>

namespace ingot {

// Loads a shared library by its soname, for good, and returns one of its symbols. A package's own
// copy comes before the system's. Fails with the system's reason.
void* load_symbol(const char* library_name, const char* symbol);

// The same for one of Ingot's modules, from the folder that holds Ingot's own library.
void* load_module_symbol(const std::string& file_name, const char* symbol);

}  // namespace ingot
