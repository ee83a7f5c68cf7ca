// Reads the GNU build id from the loaded ELF notes, and trims the heap.
#include "runtime/os/process.h"

#include <link.h>
#include <malloc.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "runtime/kernel.h"

namespace ingot {
namespace {

std::string_view find_build_id(std::string_view notes, int64_t alignment) {
  ElfW(Nhdr) note{};
  while (notes.size() >= sizeof note) {
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t start = round_up(sizeof note + note.n_namesz, alignment);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      return notes.substr(start, note.n_descsz);
    }
    notes.remove_prefix(std::min<size_t>(round_up(start + note.n_descsz, alignment), notes.size()));
  }
  return {};
}

int visit_object(dl_phdr_info* object, size_t /*size*/, void* id) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&visit_object) - object->dlpi_addr;
  const auto holds_this_code = [&](const auto& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_this_code)) return 0;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    *static_cast<std::string*>(id) +=
        find_build_id({notes, segment.p_filesz}, segment.p_align == 8 ? 8 : 4);
  }
  return 1;
}

}  // namespace

std::string build_id() {
  std::string id;
  dl_iterate_phdr(visit_object, &id);
  return id;
}

void release_free_heap() { malloc_trim(0); }

}  // namespace ingot
