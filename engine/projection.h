// One linear layer outside any model, on the kernels that a model's would have.
#pragma once

#include "engine/stage_runner.h"
#include "ops/cpu/kernels.h"

namespace ingot {

struct LinearWeights {
  std::span<const float> weight;  // [outputs, inputs]
  std::span<const float> bias;    // optional
};

class Projection {
 public:
  // Several layers that read one input run as one, with their outputs side by side.
  struct Piece {
    std::string_view name;
    LinearWeights weights;
    int64_t outputs;
  };

  // Packs the weights, and does not read them again. With no probe, `fast` runs as `high`.
  Projection(int64_t inputs, std::initializer_list<Piece> pieces, Precision precision, int threads);

  int64_t inputs() const { return input_->shape[1].constant_term(); }
  int64_t outputs() const { return graph_.outputs[0]->shape[1].constant_term(); }
  void run(StageRunner& runner, int64_t rows, const float* input, float* result);

 private:
  Graph graph_;
  Value input_;
  cpu::Choice choice_;
  std::vector<const Kernel*> kernels_;
  std::optional<BatchLayout> layout_;
  std::vector<std::byte*> values_;
};

}  // namespace ingot
