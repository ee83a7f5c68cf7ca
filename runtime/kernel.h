// A piece of a node's work on the host, cut into tiles that any thread may run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/backend.h"
#include "runtime/batch_layout.h"

namespace ingot {

// Where one run's values lie.
struct Frame {
  std::span<const Sequence> sequences;
  const BatchLayout& layout;
  std::span<std::byte* const> values;  // by node id
  Workspace& workspace;
  int threads;
  std::byte* handover = nullptr;  // carries data from one kernel of a node to its next

  Bindings bindings(size_t sequence) const { return sequences[sequence].bindings; }
  template <class T = std::byte>
  T* at(Value value, size_t sequence) const {
    return reinterpret_cast<T*>(values[value->id] +
                                layout.offset(value, sequence) * size_of(value->type));
  }
};

struct Demand {
  int64_t tiles = 0;
  size_t scratch_bytes = 0;  // for each thread; no larger for smaller work, which must not allocate
  size_t handover_bytes = 0;
  bool streams = false;  // see Kernel::stream_from
};

struct Tile {
  size_t sequence;
  int64_t index, count;  // among the sequence's tiles
  int thread;
  std::byte* scratch;  // the thread's own, aligned to a cache line
};

// Immutable: all that changes from run to run is in the frame.
class Kernel {
 public:
  explicit Kernel(Value given) : node(given) {}
  virtual ~Kernel() = default;

  // Whether the whole batch is one piece of work, which it is given as sequence 0.
  virtual bool joins_sequences() const { return false; }
  // Called on one thread, before any tile of the run.
  virtual Demand plan(const Frame& frame, size_t sequence) const = 0;
  virtual void run(const Frame& frame, const Tile& tile) const = 0;
  // Constant memory that a tile and those after it read in order, if reading it is what takes their
  // time. A thread that waits for an earlier kernel fetches it meanwhile.
  virtual std::span<const std::byte> stream_from(const Frame& /*frame*/, int64_t /*tile*/) const {
    return {};
  }

  const Value node;

 protected:
  // How many of the node's elements a sequence's work covers.
  int64_t count(const Frame& frame, size_t sequence) const {
    return joins_sequences() ? frame.layout.total(node) : frame.layout.count(node, sequence);
  }
};

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

struct Interval {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

// One of `parts` intervals that cover [0, total) and differ in size by at most one.
constexpr Interval share_of(int64_t total, int64_t part, int64_t parts) {
  const int64_t least = total / parts;
  const int64_t longer = total % parts;
  const int64_t begin = part * least + (part < longer ? part : longer);
  return {begin, begin + least + (part < longer ? 1 : 0)};
}
constexpr Interval share_of(int64_t total, const Tile& tile) {
  return share_of(total, tile.index, tile.count);
}

}  // namespace ingot
