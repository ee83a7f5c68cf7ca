// A graph as a list of launches over numbered buffers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/cuda/sizes.h"
#include "ops/cuda/weights.h"
#include "ops/cuda/workspace.h"
#include "runtime/memory_plan.h"

namespace ingot::cuda {

using BufferId = int;
inline constexpr BufferId kNoBuffer = -1;

struct Buffer {
  // Inputs and outputs lie where one copy moves them all.
  enum class Place { weights, input, output, arena };

  Place place;
  DType type;
  Size start;  // running, so its bound is the buffer's capacity; zero for weights
  Weights::Handle weights;
  BufferLifetime lifetime;
  // For f16 that stands in for f32: the nodes that must be widened if it overflows.
  Values narrowed_for;
};

struct Plan;

// What a step sees of a run.
struct Frame {
  const Plan& plan;
  DeviceWorkspace& workspace;
  const BatchSizes& sizes;
  std::span<const Sequence> sequences;
  std::span<const size_t> offsets;  // of the buffers in the arena
  const int32_t* page_numbers;
  IndexFault* fault;
  Queue queue;
  bool probing;  // every narrowed buffer is to be written, so that it can be measured

  Operand operand(BufferId id) const;
  template <class T = void>
  T* data(BufferId id) const {
    return static_cast<T*>(operand(id).data);
  }
};

using Enqueue = std::function<void(const Frame&)>;

struct Step {
  Value node;
  Enqueue enqueue;
};

struct CacheLayer {
  int layer;
  size_t page_bytes;
  Size queries, keys;
};

struct Plan {
  const Graph* graph;
  SizeColumns columns;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<BufferId> inputs, outputs;  // kNoBuffer for an input that nothing reads
  std::vector<BufferId> arena_buffers;    // in the order that `memory` knows them
  MemoryPlan memory;
  std::vector<CacheLayer> cache_layers;
  std::vector<std::string> kernels;  // by node id
  bool visits_host = false;          // so it cannot be recorded
};

inline Operand Frame::operand(BufferId id) const {
  if (id == kNoBuffer) return {};
  const Buffer& buffer = plan.buffers[id];
  return {buffer.weights ? buffer.weights->data() : workspace.arena() + offsets[id], buffer.type,
          buffer.start};
}

// `arithmetic` is by node id, and is f32 for all but narrowable nodes.
Plan make_plan(const Graph& graph, std::span<const Arithmetic> arithmetic, Weights& weights);

}  // namespace ingot::cuda
