// Memory straight from the system, on huge pages where it offers them.
#pragma once

#include <cstddef>
#include <memory>

namespace ingot {

// Starts as zeros, and costs nothing until it is touched.
class PageBuffer {
 public:
  PageBuffer() = default;
  explicit PageBuffer(size_t size);
  PageBuffer(PageBuffer&& other) noexcept;
  PageBuffer& operator=(PageBuffer&& other) noexcept;
  ~PageBuffer();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  // Makes room for `size` bytes. Growing loses the contents.
  void reserve(size_t size);

 private:
  void* mapping_ = nullptr;
  size_t mapped_size_ = 0;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// Hands out pieces back to back, so that they share huge pages. A buffer goes with its last piece.
class PagePool {
 public:
  static constexpr size_t kAlignment = 64;
  std::shared_ptr<std::byte> take(size_t size);

 private:
  std::weak_ptr<PageBuffer> current_;
  size_t used_ = 0;
};

}  // namespace ingot
