// Loads modules with dlopen.
#include "runtime/os/shared_library.h"

#include <dlfcn.h>

#include <filesystem>

#include "runtime/error.h"

namespace ingot {
namespace {

std::filesystem::path find_own_folder() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&find_own_folder), &self) == 0) return {};
  std::error_code ignored;
  return std::filesystem::absolute(self.dli_fname, ignored).parent_path();
}

// Found as the library loads, since its path may be relative and the host may change folder.
const std::filesystem::path own_folder = find_own_folder();

void* load(const char* file, const char* symbol) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  void* address = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (address == nullptr) fail("{}", std::string_view(dlerror()));
  return address;
}

std::filesystem::path beside_library(const std::string& file_name) {
  if (own_folder.empty()) fail("cannot tell which folder holds the library");
  return own_folder / file_name;
}

}  // namespace

void* load_symbol(const char* library_name, const char* symbol) {
  // The private names that tools/package/bundle.py gives to files and to symbols.
  const auto carried = beside_library(std::string("ingot/ingot-") + library_name);
  std::error_code ignored;
  if (!std::filesystem::exists(carried, ignored)) return load(library_name, symbol);
  return load(carried.c_str(), (std::string(symbol) + ".ingot").c_str());
}

void* load_module_symbol(const std::string& file_name, const char* symbol) {
  return load(beside_library(file_name).c_str(), symbol);
}

}  // namespace ingot
