// Lowers a model with a symbol for each input size, and evaluates it by reference.
#pragma once

#include <memory>
#include <vector>

#include "loader/onnx_model.h"

namespace ingot {

// Inputs that are left off the end take their defaults.
std::unique_ptr<Graph> lower_for(const OnnxModel& model, const std::vector<Tensor>& inputs);
std::vector<Tensor> run_by_reference(const OnnxModel& model, const std::vector<Tensor>& inputs);

}  // namespace ingot
