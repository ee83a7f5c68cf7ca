// Builds seeded graphs and batches, runs them on a backend, and compares the results.
#pragma once

#include <random>

#include "runtime/view.h"
#include "tests/backend_cases/cases.h"

namespace ingot::cases {

using Sizes = std::vector<int64_t>;  // a sequence's bindings: s, then t

// Uniform values from `low` to `high`, both included.
struct Uniform {
  double low = -1, high = 1;
};

struct Sample {
  Sizes sizes;
  std::vector<Tensor> inputs;
  std::vector<int32_t> pages;
};

// A graph over the symbols s and t, and the source of its random values.
class Sketch {
 public:
  Sketch();

  Tensor random(DType type, std::vector<int64_t> shape, Uniform range = {});
  Value constant(std::vector<int64_t> shape, Uniform range = {}, DType type = DType::f32);
  // As a model's file holds it: at an odd address.
  Value unaligned_constant(std::vector<int64_t> shape);
  // A matrix whose products with values near 1 are near 1.
  Value weights(int64_t depth, int64_t columns);
  Value input(Shape shape, DType type = DType::f32, Uniform range = {});
  Value view(Value source, const Shape& shape, const Shape& strides, const Dim& offset = 0);
  Value reshape(Value source, const Shape& shape);
  template <class Definition>
  Value add(Definition definition, Values inputs) {
    return graph.add(std::move(definition), std::move(inputs));
  }
  template <class Definition>
  void output(Definition definition, Values inputs) {
    graph.outputs.push_back(add(std::move(definition), std::move(inputs)));
  }

  Sample sample(Sizes sizes);
  std::vector<Sample> samples(const std::vector<Sizes>& batch);

  Graph graph;
  const Dim s, t;

 private:
  std::mt19937_64 generator_;
  std::vector<Uniform> input_ranges_;
};

// A batch's memory. Guard bytes round each output reveal writes past its ends.
class HostBatch {
 public:
  HostBatch(const Graph& graph, std::vector<Sample> samples);
  HostBatch(const HostBatch&) = delete;
  HostBatch& operator=(const HostBatch&) = delete;

  Batch batch() const { return {sequences_, inputs_, outputs_}; }
  // By sequence, then by output. Fails if a guard was overwritten.
  std::vector<std::vector<Tensor>> results() const;

 private:
  const Graph& graph_;
  std::vector<Sample> samples_;
  std::vector<std::vector<std::byte>> input_memory_, output_memory_;
  std::vector<Sequence> sequences_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

// A pruned graph, compiled and started.
class Compiled {
 public:
  Compiled(Backend& backend, Graph& graph, const Batch* probe = nullptr);
  std::vector<std::vector<Tensor>> run(std::vector<Sample> samples) const;

  const Graph& graph;
  std::unique_ptr<Program> program;
  std::unique_ptr<Workspace> workspace;
  std::unique_ptr<Runner> runner;
};

// Some positions of a [1, positions, ...] tensor.
Tensor rows_of(const Tensor& whole, int64_t first, int64_t count);
void require_close(const Tensor& found, const Tensor& expected, double tolerance);
// Runs the batches one after another on one runner, and compares every output with the reference.
void check_samples(const Subject& subject, Graph& graph,
                   const std::vector<std::vector<Sample>>& batches);
// The same on random inputs, at single sizes and on ragged batches with empty sequences.
void check_ragged(const Subject& subject, Sketch& sketch, int64_t longest = 70);

// A case that builds a graph, and checks it with `check_ragged`.
Case graph_case(std::string name, std::function<void(Sketch&)> build, int64_t longest = 70);

void add_operator_cases(std::vector<Case>& cases);
void add_matmul_cases(std::vector<Case>& cases);
void add_attention_cases(std::vector<Case>& cases);

// Transformer layers over an input of [1, s, 96]. With a cache, t counts the earlier positions.
struct Layers {
  int count = 2;
  bool causal = false, cached = false, gated = false;
};
void build_layers(Sketch& sketch, const Layers& layers);

}  // namespace ingot::cases
