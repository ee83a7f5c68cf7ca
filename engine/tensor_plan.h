// The general plan: whole tensors in, and what the graph says out.
#pragma once

#include <optional>
#include <span>

#include "engine/plan.h"
#include "loader/onnx_model.h"

namespace ingot {

struct InnerValues;

// One for each of the model's inputs, in order. Null leaves an input to its default.
using InputTensors = std::span<const Tensor* const>;

struct TensorPlan : Plan {
  struct Input {
    Shape shape;                     // each size is a constant or one symbol
    std::optional<Tensor> contents;  // if the plan is specialised to them
  };
  std::vector<std::optional<Input>> inputs;

  // Sets the symbols, and says whether all of the plan's facts hold.
  bool bind(InputTensors tensors, std::vector<int64_t>& bindings) const;
  // Checks indices, and lists the elements of the graph's inputs.
  void gather_inputs(InputTensors tensors, std::vector<const void*>& data) const;
};

// Fails, naming the input, if one is missing or unlike its declaration.
void check_inputs(const std::vector<Port>& ports, InputTensors tensors);

// These leave the plan without a program. With `inner`, the outputs are those that it selects.
std::unique_ptr<TensorPlan> plan_for_tensors(const OnnxModel& model, InputTensors tensors,
                                             bool fusion, InnerValues* inner = nullptr);
std::unique_ptr<TensorPlan> plan_for_typical_tensors(const OnnxModel& model, bool fusion);

}  // namespace ingot
