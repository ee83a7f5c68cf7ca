// What the commands that look inside a model share.
#pragma once

#include <string>
#include <vector>

#include <ingot/ingot.h>

namespace run_model {

// The tensors that `--dump` selects, less the model's outputs. Fails if it selects nothing.
std::vector<ingot::InnerTensor> dump(const ingot::Model& model, const ingot::NamedTensors& inputs,
                                     const std::vector<std::string>& patterns);

// Fails, naming it, if a pattern selects none of the tensors.
void require_matches(const std::vector<std::string>& patterns,
                     const std::vector<ingot::InnerTensor>& tensors);

// node "name" (Operator), tensor "name"
std::string describe(const ingot::InnerTensor& tensor);

}  // namespace run_model
