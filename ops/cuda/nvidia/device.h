// The CUDA runtime behind owning types, so that the rest of the backend needs none of its headers.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

struct CUstream_st;
struct CUevent_st;
struct CUgraphExec_st;

namespace ingot::cuda {

struct DeviceInfo {
  int multiprocessors;
  bool overlaps_kernels;
};

// The first visible device. Fails, with the cause, if it cannot be used.
DeviceInfo open_device();

// Makes that device current, in a thread where the host program had chosen another.
class DeviceScope {
 public:
  DeviceScope();
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int previous_ = 0;
};

// Aligned to 256 bytes, and never null once allocated.
class Memory {
 public:
  enum class Kind { device, pinned };

  Memory() = default;
  Memory(Kind kind, size_t bytes);
  std::byte* data() const { return data_.get(); }
  size_t size() const { return data_ ? size_ : 0; }

 private:
  std::unique_ptr<std::byte, void (*)(std::byte*)> data_{nullptr, nullptr};
  size_t size_ = 0;
};

struct Release {
  void operator()(CUstream_st* stream) const;
  void operator()(CUevent_st* event) const;
  void operator()(CUgraphExec_st* graph) const;
};
using Event = std::unique_ptr<CUevent_st, Release>;
using Recording = std::unique_ptr<CUgraphExec_st, Release>;

class Stream {
 public:
  Stream();
  CUstream_st* handle() const { return stream_.get(); }

  void copy(void* to, const void* from, size_t bytes) const;
  void zero(void* to, size_t bytes) const;
  void wait() const;
  // For when an error is already on its way.
  void abandon() const noexcept;

  // Makes a CUDA graph of what `enqueue` would launch.
  Recording record(const std::function<void()>& enqueue) const;
  void replay(const Recording& recording) const;
  Event mark() const;

 private:
  std::unique_ptr<CUstream_st, Release> stream_;
};

double seconds_between(const Event& start, const Event& end);

}  // namespace ingot::cuda
