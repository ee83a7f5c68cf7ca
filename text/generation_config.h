// What a model's generation_config.json asks for.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "text/continuation.h"

namespace ingot {

class TextModel;

struct GenerationConfig {
  // As in transformers, config.json is read only where that file is missing.
  static GenerationConfig of(const TextModel& model);

  // Fails on a value outside its range, and names the file if the value is the file's.
  void check(const SamplingOptions& sampling) const;

  std::filesystem::path file;
  GenerateOptions defaults;
  std::vector<int32_t> end_tokens;
  std::optional<int32_t> start_token;
  // Names the settings that would change transformers' text, but that are not followed here.
  std::optional<std::string> warning;
};

}  // namespace ingot
