// Stands in front of glibc's allocator, or listens to AddressSanitizer's.
#include "tests/support/allocation_count.h"

#include <atomic>
#include <cerrno>

namespace {
std::atomic<size_t> count;
}  // namespace

size_t ingot::allocations_so_far() { return count; }

// NOLINTBEGIN(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {
#ifdef __SANITIZE_ADDRESS__
void __sanitizer_malloc_hook(const volatile void*, size_t) { ++count; }
// LLVM's OpenMP runtime loses one block for each calling thread that exits.
const char* __lsan_default_suppressions() { return "leak:___kmp_allocate_align"; }
#else
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t items, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept { return ++count, __libc_malloc(size); }
void* calloc(size_t items, size_t size) noexcept { return ++count, __libc_calloc(items, size); }
void* realloc(void* memory, size_t size) noexcept { return ++count, __libc_realloc(memory, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return ++count, __libc_memalign(alignment, size);
}
int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}
#endif
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)
