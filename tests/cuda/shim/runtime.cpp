// Memory, streams and graphs, on the host.
#include <cuda_runtime.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "tests/cuda/shim/machine.h"

using shim::machine;
using Work = std::vector<std::function<void()>>;

struct CUstream_st {
  Work queued;
  std::optional<Work> recording;
};
struct CUgraph_st {
  Work work;
};
struct CUgraphExec_st {
  Work work;
};
struct CUevent_st {
  std::optional<std::chrono::steady_clock::time_point> time;
};

namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kDefaultSharedBytes = size_t{48} << 10;
constexpr size_t kMaxSharedBytes = size_t{99} << 10;  // on the smallest devices from sm_80 on

std::mutex mutex;
std::map<void*, size_t> allocations;
std::map<uintptr_t, size_t> shared_limits;

}  // namespace

void shim::enqueue(cudaStream_t stream, std::function<void()> work) {
  (stream->recording ? *stream->recording : stream->queued).push_back(std::move(work));
}

cudaError_t shim::allow_shared_memory(uintptr_t kernel, size_t bytes) {
  if (bytes > kMaxSharedBytes) return cudaErrorInvalidValue;
  const std::lock_guard lock(mutex);
  shared_limits[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t shim::launch(const cudaLaunchConfig_t& config, uintptr_t kernel,
                         std::function<void()> thread) {
  const std::lock_guard lock(mutex);
  const dim3 grid = config.gridDim;
  const unsigned threads = config.blockDim.x;
  if (grid.x == 0 || grid.y == 0 || grid.y > 65535 || threads == 0 || threads > 1024 ||
      config.dynamicSmemBytes >
          shared_limits.try_emplace(kernel, kDefaultSharedBytes).first->second) {
    return cudaErrorInvalidConfiguration;
  }
  enqueue(config.stream, [=, bytes = config.dynamicSmemBytes, thread = std::move(thread)] {
    run_grid(grid, threads, bytes, thread);
  });
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorInvalidConfiguration ? "invalid configuration" : "invalid call";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = machine.driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = machine.devices;
  if (machine.driver_version < CUDART_VERSION) return cudaErrorInsufficientDriver;
  return machine.devices == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidValue; }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int /*device*/) {
  *value = which == cudaDevAttrMultiProcessorCount      ? machine.multiprocessors
           : which == cudaDevAttrComputeCapabilityMajor ? machine.generation
                                                        : 0;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const std::lock_guard lock(mutex);
  if (machine.memory_in_use + bytes > machine.memory ||
      posix_memalign(memory, kAlignment, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  std::memset(*memory, shim::kPoison, bytes);
  allocations[*memory] = bytes;
  machine.memory_in_use += bytes;
  ++machine.allocations;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(mutex);
  machine.memory_in_use -= allocations.extract(memory).mapped();
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) { return cudaMalloc(memory, bytes); }
cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = machine.memory;
  *free = machine.memory - machine.memory_in_use;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  shim::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  shim::enqueue(stream, [=] { std::memset(to, byte, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (stream->recording) return cudaErrorStreamCaptureUnsupported;
  for (const auto& work : std::exchange(stream->queued, {})) work();
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  stream->recording.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (machine.breaks_recordings) {
    stream->recording.reset();
    return cudaErrorStreamCaptureInvalidated;
  }
  *graph = new CUgraph_st{*std::exchange(stream->recording, {})};
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 uint64_t /*flags*/) {
  *executable = new CUgraphExec_st{graph->work};
  ++machine.graphs_made;
  ++machine.graphs_alive;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const auto& work : executable->work) shim::enqueue(stream, work);
  ++machine.graph_launches;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  --machine.graphs_alive;
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  shim::enqueue(stream, [event] { event->time = std::chrono::steady_clock::now(); });
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->time || !end->time) return cudaErrorInvalidValue;
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
