// Loads modules with dlopen.
#include "runtime/os/shared_library.h"

#include <dlfcn.h>

#include <filesystem>

#include "runtime/error.h"

namespace ingot {

void* load_symbol(const char* library_name, const char* symbol) {
  void* library = dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
  void* address = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (address == nullptr) fail("{}", std::string_view(dlerror()));
  return address;
}

void* load_module_symbol(const std::string& file_name, const char* symbol) {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&load_module_symbol), &self) == 0) {
    fail("cannot tell which folder holds the library");
  }
  const auto path = std::filesystem::absolute(self.dli_fname).parent_path() / file_name;
  return load_symbol(path.c_str(), symbol);
}

}  // namespace ingot
