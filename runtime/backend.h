// What the engine asks of a device.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph.h"

namespace ingot {

enum class Precision { exact, high, fast };

struct BackendOptions {
  Precision precision = Precision::high;
  int threads = 0;  // 0: as many as this process may use
};

// Positions in one page of the cache of keys and values.
inline constexpr int64_t kPageTokens = 64;

// One evaluation of the graph.
struct Sequence {
  Bindings bindings;
  // For Attention with a cache: position p lies in page `pages[p / kPageTokens]`, in every layer.
  // Page numbers are small and reused. A workspace grows to hold the largest that it is given.
  std::span<const int32_t> pages;
};

struct Frame;

// Runs a graph's Attention nodes in place of their kernels, on the thread that started the run.
class AttentionDelegate {
 public:
  virtual ~AttentionDelegate() = default;
  virtual void attend(Value node, const Frame& frame) = 0;
};

// Independent evaluations that run together. Each value that is not static holds its sequences'
// dense tensors back to back, so an operator on rows can take all the rows at once.
// A run on whole tensors is a batch of one sequence.
struct Batch {
  std::span<const Sequence> sequences;
  // Host memory, in the order of the graph's inputs and outputs. An input that no node reads may
  // be null. Every output, a static one too, is written once for each sequence.
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  AttentionDelegate* delegate = nullptr;  // only for the CPU
};

// The memory of one caller: its arena and its cache pages. All of its runners share it.
class Workspace {
 public:
  virtual ~Workspace() = default;
};

struct NodeTime {
  Value node;
  double start_seconds, seconds;  // from the start of the run
};

// A program joined to a workspace. Both outlive it. One thread uses it at a time.
class Runner {
 public:
  virtual ~Runner() = default;
  // Returns once the outputs are written. Allocates nothing at sizes that it has seen or exceeded.
  // With `profile`, it appends the time that each node took.
  virtual void run(const Batch& batch, std::vector<NodeTime>* profile = nullptr) = 0;
};

// A graph with its kernels chosen. Immutable, and shared between threads.
class Program {
 public:
  virtual ~Program() = default;
  virtual std::unique_ptr<Runner> start(Workspace& workspace) const = 0;
  // The kernel that runs a node, and for a slow one, why no better kernel does.
  virtual std::string kernel_of(Value node) const = 0;
};

// One for each loaded model. It keeps the prepared weights, which the model's programs share by
// Node::fingerprint. Calls to `compile` do not overlap; workspaces are made at any time.
class Backend {
 public:
  virtual ~Backend() = default;
  // `graph` is pruned, and outlives the program. `probe`, when given, is a batch of synthetic
  // input that the backend may run to choose its arithmetic.
  virtual std::unique_ptr<Program> compile(const Graph& graph, const Batch* probe) = 0;
  virtual std::unique_ptr<Workspace> make_workspace() const = 0;
};

// A backend in a module exports one function of this type, with C linkage, under kBackendEntry.
// It throws Error if the device cannot be used.
using BackendEntry = Backend*(const BackendOptions& options);
inline constexpr const char* kBackendEntry = "ingot_create_backend";

}  // namespace ingot
