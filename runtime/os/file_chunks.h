// Reads a whole file in flat memory.
#pragma once

#include <algorithm>
#include <vector>

#include "runtime/cancellation.h"
#include "runtime/os/mapped_file.h"

namespace ingot {

// Calls `visit` with each MiB in turn.
template <class Visit>
void for_each_chunk(const MappedFile& file, const Visit& visit) {
  std::vector<std::byte> buffer(std::min(size_t{1} << 20, file.bytes().size()));
  for (std::span<const std::byte> rest = file.bytes(); !rest.empty(); throw_if_cancelled()) {
    const size_t size = std::min(buffer.size(), rest.size());
    file.read(rest.first(size), buffer.data());
    visit(std::span<const std::byte>(buffer).first(size));
    rest = rest.subspan(size);
  }
}

}  // namespace ingot
