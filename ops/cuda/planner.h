// What the lowering of each operator builds a Plan with.
//
// Nodes are lowered last to first. By a node's turn all of its readers have said whether they want
// it as it is, in f16, or not at all because they have absorbed it.
#pragma once

#include <optional>

#include "ops/cuda/kernels/positions.h"
#include "ops/cuda/plan.h"
#include "runtime/view.h"

namespace ingot::cuda {

// A Strided whose address is not known yet.
struct StridedBuffer {
  BufferId buffer = kNoBuffer;
  Positions positions;
  Strided in(const Frame& frame) const { return {frame.operand(buffer), positions}; }
};

// Thrown by a lowering, before it has read or written anything, to leave its node to the CPU.
struct NoKernel {
  std::string reason;
};

class Planner {
 public:
  Planner(const Graph& graph, std::span<const Arithmetic> arithmetic, Weights& weights);
  Plan finish() &&;

  Size size(const Dim& dim) { return plan_.columns.each(dim); }
  Size total(const Dim& dim) { return plan_.columns.running(dim); }
  Positions positions(const View& view);  // may throw NoKernel
  Arithmetic arithmetic(Value node) const { return arithmetic_[node->id]; }
  int use_count(Value node) const { return use_counts_[node->id]; }
  const Facts& facts() const { return graph_.facts; }

  // Each of these also makes the buffer live during the node that is being lowered. Only the first
  // two ask for a value to be computed.
  BufferId read(Value value);
  // A copy for each sequence, even of a static value, in its own type or f16.
  BufferId read_each(Value value, DType type);
  BufferId packed(Value value, DType type);  // kNoBuffer if it does not fit the type
  BufferId write(Value value);
  // The f16 copy, or kNoBuffer if nothing reads one. Left unwritten, it is converted afterwards.
  BufferId write_halves(Value value);
  // The f16 copy if that is all that is read, and else the value itself.
  BufferId write_either(Value value);
  BufferId scratch(const Dim& count, DType type);
  // Whether anything reads the value in its own type.
  bool is_read(Value value) const { return states_[value->id].is_read; }

  void add_step(Enqueue enqueue);
  void add_cache_layer(const CacheLayer& layer) { plan_.cache_layers.push_back(layer); }
  void visit_host() { plan_.visits_host = true; }

  // Leaves `follower` to be computed along with `leader`, which must then write it.
  void attach(Value follower, Value leader) { states_[leader->id].follower = follower; }
  Value follower(Value leader) const { return states_[leader->id].follower; }

  // Notes that the first reader of `node` computes it too, in a batch of few rows.
  void share(Value node) { states_[node->id].is_shared = true; }
  bool is_shared(Value node) const { return states_[node->id].is_shared; }
  Value first_reader(Value value) const { return states_[value->id].first_reader; }

 private:
  struct State {
    BufferId own = kNoBuffer, halves = kNoBuffer, weights = kNoBuffer;
    bool is_read = false, halves_written = false, is_shared = false;
    Value first_reader = nullptr;
    Value follower = nullptr;
  };

  void lower(Value node);
  BufferId add_buffer(const Dim& count, DType type);
  BufferId add_weights(Weights::Handle handle, DType type);
  BufferId touch(BufferId id);

  const Graph& graph_;
  std::span<const Arithmetic> arithmetic_;
  Weights& weights_;
  std::vector<int> use_counts_;
  std::vector<State> states_;
  Value current_ = nullptr;
  std::vector<Step> current_steps_;
  Plan plan_;
};

// The lowerings. Each returns the name of its kernel, or nothing for a node that is not its kind.
using Lowered = std::optional<std::string>;
Lowered lower_linear(Planner& planner, Value node);
Lowered lower_norm(Planner& planner, Value node);
Lowered lower_product(Planner& planner, Value node);
Lowered lower_attention(Planner& planner, Value node);
Lowered lower_row_sum(Planner& planner, Value node);
Lowered lower_indexing(Planner& planner, Value node);
Lowered lower_lines(Planner& planner, Value node);
Lowered lower_map(Planner& planner, Value node);
void lower_on_host(Planner& planner, Value node);

// Copies all of `value` between two buffers, and converts it if their types differ.
void add_copy(Planner& planner, Value value, BufferId from, BufferId to);
// Throws NoKernel for a type that kernels do not compute with.
void require_kernel_type(DType type);
// The operand as integers of the same size, for a kernel that only moves elements.
Operand as_bits(Operand operand);

}  // namespace ingot::cuda
