// Reads the small weights that lie beside a graph, from a .safetensors file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ingot {

// Fails unless the `bytes` of that file hold a float tensor of that name and shape.
std::vector<float> read_safetensor(const std::filesystem::path& file, std::string_view bytes,
                                   const std::string& name, const std::vector<int64_t>& shape);

}  // namespace ingot
