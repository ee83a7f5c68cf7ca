// Takes the weights out of a serialised model, so that protobuf never copies them.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/os/mapped_file.h"

namespace ingot {

enum class Message : uint8_t { model, function, graph, node, attribute, tensor };

struct FileRange {
  uint64_t offset, size;
};

// Returns the same message, but with the bytes of a FileRange as each tensor's `raw_data`, and
// without documentation. Fails on broken framing, and beyond the limits of size and nesting.
std::string without_raw_data(const MappedFile& file, Message message);

}  // namespace ingot
