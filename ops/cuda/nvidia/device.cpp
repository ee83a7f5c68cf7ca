// Every call to the CUDA runtime, kernel launches aside.
#include "ops/cuda/nvidia/device.h"

#include <algorithm>

#include "ops/cuda/kernels/map.h"
#include "ops/cuda/nvidia/check.h"
#include "runtime/error.h"

namespace ingot::cuda {
namespace {

constexpr int kOldestGeneration = 8;

int attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, 0), "querying the device");
  return value;
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next call that asks would report it again
  fail("CUDA failed while {}: {}", doing, cudaGetErrorString(status));
}

DeviceInfo open_device() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    fail("cannot use CUDA: no NVIDIA driver is installed");
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    fail("cannot use CUDA: the driver supports CUDA {}.{}, and this build needs {}.0",
         driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
  }
  if (status == cudaErrorNoDevice) fail("cannot use CUDA: no device is visible");
  check(status, "looking for a device");
  const int generation = attribute(cudaDevAttrComputeCapabilityMajor);
  if (generation < kOldestGeneration) {
    fail("cannot use CUDA: expected a device of compute capability {}.0 or later, found {}.{}",
         kOldestGeneration, generation, attribute(cudaDevAttrComputeCapabilityMinor));
  }
  const DeviceScope scope;
  return {attribute(cudaDevAttrMultiProcessorCount), kernels_can_overlap()};
}

DeviceScope::DeviceScope() {
  check(cudaGetDevice(&previous_), "selecting the device");
  if (previous_ != 0) check(cudaSetDevice(0), "selecting the device");
}

DeviceScope::~DeviceScope() {
  if (previous_ != 0) cudaSetDevice(previous_);
}

Memory::Memory(Kind kind, size_t bytes) : size_(bytes) {
  const bool pinned = kind == Kind::pinned;
  void* data = nullptr;
  bytes = std::max<size_t>(bytes, 1);
  const cudaError_t status = pinned ? cudaMallocHost(&data, bytes) : cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    const size_t mebibytes = (bytes >> 20) + 1;
    if (pinned) fail("out of pinned host memory: {} MiB more are needed", mebibytes);
    size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total), "allocating memory");
    fail("out of GPU memory: {} MiB more are needed, and {} of {} MiB are free", mebibytes,
         free >> 20, total >> 20);
  }
  check(status, "allocating memory");
  data_ = {static_cast<std::byte*>(data),
           pinned ? +[](std::byte* p) { cudaFreeHost(p); } : +[](std::byte* p) { cudaFree(p); }};
}

void Release::operator()(CUstream_st* stream) const { cudaStreamDestroy(stream); }
void Release::operator()(CUevent_st* event) const { cudaEventDestroy(event); }
void Release::operator()(CUgraphExec_st* graph) const { cudaGraphExecDestroy(graph); }

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  stream_.reset(stream);
}

void Stream::copy(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle()), "copying");
}

void Stream::zero(void* to, size_t bytes) const {
  if (bytes > 0) check(cudaMemsetAsync(to, 0, bytes, handle()), "clearing memory");
}

void Stream::wait() const { check(cudaStreamSynchronize(handle()), "running"); }

void Stream::abandon() const noexcept { cudaStreamSynchronize(handle()); }

Recording Stream::record(const std::function<void()>& enqueue) const {
  // Thread-local, so that other sessions may allocate meanwhile.
  check(cudaStreamBeginCapture(handle(), cudaStreamCaptureModeThreadLocal), "recording a graph");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (cudaStreamEndCapture(handle(), &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();
    throw;
  }
  check(cudaStreamEndCapture(handle(), &graph), "recording a graph");
  cudaGraphExec_t executable = nullptr;
  const cudaError_t status = cudaGraphInstantiate(&executable, graph, 0);
  cudaGraphDestroy(graph);
  check(status, "instantiating a graph");
  return Recording(executable);
}

void Stream::replay(const Recording& recording) const {
  check(cudaGraphLaunch(recording.get(), handle()), "launching a graph");
}

Event Stream::mark() const {
  cudaEvent_t created = nullptr;
  check(cudaEventCreate(&created), "timing");
  Event event(created);
  check(cudaEventRecord(created, handle()), "timing");
  return event;
}

double seconds_between(const Event& start, const Event& end) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "timing");
  return milliseconds / 1e3;
}

}  // namespace ingot::cuda
