// The files that an ONNX model keeps its external data in.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace ingot {

// The locations as the model spells them, unchecked. They need not exist yet.
std::set<std::string> external_locations(const std::filesystem::path& model_file);

}  // namespace ingot
