// Cases that are tensors: ONNX's test folders, and .npz files of inputs and outputs.
#pragma once

#include "gate/report.h"

namespace run_model {

// Each folder holds a model and its data sets, or holds such folders. One that cannot run fails
// its own data sets, and the others go on.
void check_folders(const std::vector<Path>& folders, const ingot::ModelOptions& options,
                   const ingot::Tolerance& tolerance, Report& report);

// With `record`, also writes the model's own values of the same tensors.
void check_npz(const ingot::Model& model, const Path& path, const ingot::Tolerance& tolerance,
               Report& report, OutputFile* record);

// Writes the inputs, the outputs, and the inner tensors that `patterns` select.
void record_npz(const ingot::Model& model, const ingot::NamedTensors& inputs,
                const std::vector<std::string>& patterns, OutputFile& file);

}  // namespace run_model
