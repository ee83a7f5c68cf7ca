// Finds a model's files, given its .onnx file or its folder.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string_view>

namespace ingot {

// In a folder: `file` if given; else model.onnx, also under onnx/; else the only .onnx file.
// An unclear choice fails, and lists them.
std::filesystem::path find_model_file(const std::filesystem::path& path,
                                      const std::filesystem::path& file = {});

// The last step of that choice, among the `others` that there are in `place`.
std::filesystem::path choose_other_model(const std::filesystem::path& place,
                                         const std::filesystem::path& file,
                                         const std::set<std::filesystem::path>& others);

// A file such as tokenizer.json: beside the model's file, or in the folder above it.
std::optional<std::filesystem::path> find_companion(const std::filesystem::path& model_file,
                                                    std::string_view name);

// The tokenizer.json of a folder or of a model's file, or that file itself. Fails if there is none.
std::filesystem::path find_tokenizer_file(const std::filesystem::path& path);

}  // namespace ingot
