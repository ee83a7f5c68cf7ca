// Named tensors in .npy, .npz and .pb files.
#pragma once

#include <string>
#include <vector>

#include <ingot/ingot.h>

#include "io/output_file.h"

namespace run_model {

// Each argument is NAME=FILE, or FILE.npz, or for a model with one input, FILE.
ingot::NamedTensors read_inputs(const std::vector<std::string>& arguments,
                                const ingot::Model& model);

ingot::NamedTensors read_npz(const std::string& path);

using TensorList = std::vector<std::pair<std::string, ingot::Tensor>>;
// Keeps the first of each name. bfloat16, which NumPy lacks, is written as float32.
void write_npz(OutputFile& file, const TensorList& tensors);

}  // namespace run_model
