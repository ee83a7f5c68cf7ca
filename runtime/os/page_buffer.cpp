// Maps anonymous memory, aligned so that transparent huge pages can back it.
#include "runtime/os/page_buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/error.h"
#include "runtime/os/spare_memory.h"

namespace ingot {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

PageBuffer::PageBuffer(size_t size) : size_(size) {
  if (size == 0) return;
  const bool huge = size >= kHugePage;
  mapped_size_ = huge ? size + kHugePage : size;
  mapping_ = is_beyond_spare_memory(size) ? MAP_FAILED
                                          : mmap(nullptr, mapped_size_, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping_ == MAP_FAILED) fail("out of memory: cannot allocate {} bytes", size);
  void* start = mapping_;
  if (huge) {
    size_t space = mapped_size_;
    std::align(kHugePage, size, start, space);
    madvise(start, size, MADV_HUGEPAGE);  // only advice: small pages serve if it is refused
  }
  data_ = static_cast<std::byte*>(start);
}

PageBuffer::PageBuffer(PageBuffer&& other) noexcept { *this = std::move(other); }

PageBuffer& PageBuffer::operator=(PageBuffer&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(mapped_size_, other.mapped_size_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

PageBuffer::~PageBuffer() {
  if (mapping_) munmap(mapping_, mapped_size_);
}

void PageBuffer::reserve(size_t size) {
  if (size <= size_) return;
  // The margin keeps sizes that creep upwards from remapping every time.
  const size_t roomy = std::max(size, size_ + size_ / 2);
  *this = PageBuffer();
  *this = PageBuffer(is_beyond_spare_memory(roomy) ? size : roomy);
}

std::shared_ptr<std::byte> PagePool::take(size_t size) {
  constexpr size_t kSmallest = size_t{1} << 20;
  constexpr size_t kLargest = size_t{128} << 20;
  size = (size + kAlignment - 1) / kAlignment * kAlignment;
  std::shared_ptr<PageBuffer> buffer = current_.lock();
  if (!buffer || size > buffer->size() - used_) {
    const size_t next = buffer ? 4 * buffer->size() : kSmallest;
    current_ = buffer = std::make_shared<PageBuffer>(std::max(size, std::min(next, kLargest)));
    used_ = 0;
  }
  return {buffer, buffer->data() + std::exchange(used_, used_ + size)};
}

}  // namespace ingot
