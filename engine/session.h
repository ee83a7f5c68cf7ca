// Runs a model on whole tensors.
#pragma once

#include <memory>
#include <vector>

#include "engine/executor.h"

namespace ingot {

// One thread uses a session at a time.
class Session {
 public:
  explicit Session(std::shared_ptr<const Model> model) : executor_(std::move(model)) {}

  // Returns the model's outputs, in order. A copy of one of these handles keeps its elements for
  // good; otherwise they last until the next run ends, so that it may take them as inputs.
  // Allocates nothing at sizes that it has seen or exceeded.
  const std::vector<Tensor>& run(InputTensors inputs);
  Executor& executor() { return executor_; }

 private:
  // An output of the run before last. Two sets take turns, so that a present can be the next past.
  struct Spare {
    Tensor tensor;
    size_t capacity = 0;
    void* prepare(Value output, Bindings bindings);
  };

  Executor executor_;
  std::vector<int64_t> bindings_;
  std::vector<Tensor> outputs_;
  std::vector<size_t> capacities_;
  std::vector<Spare> spare_outputs_;
  std::vector<const void*> input_data_;
  std::vector<void*> output_data_;
};

}  // namespace ingot
