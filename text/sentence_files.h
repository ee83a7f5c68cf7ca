// What sentence-transformers' files say, for embedders and rerankers alike.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "text/settings.h"
#include "text/text_model.h"

namespace ingot {

inline constexpr std::string_view kSentenceSettings = "config_sentence_transformers.json";

// An entry of modules.json.
struct SentenceModule {
  std::string type;  // the class: "Pooling" for one of the library's own, else its full name
  std::filesystem::path folder;
  // SentenceFiles reads these, for the types that have them.
  Kept<Settings> kept_config;
  Kept<std::string> weights;  // the bytes of the weights' file

  const Settings& config() const { return kept_config.get(); }
  std::filesystem::path weights_file() const { return folder / "model.safetensors"; }
  bool has_weights() const { return type == "Dense" || type == "LayerNorm"; }
  bool has_config() const { return has_weights() || type == "Pooling"; }
};

std::vector<SentenceModule> read_modules(const Settings& list);

// Early versions put the architecture's name in that of the transformer's settings.
bool names_transformer_settings(std::string_view name);
std::optional<std::filesystem::path> find_transformer_settings(const std::filesystem::path& folder);

class SentenceFiles {
 public:
  // The files lie beside `anchor`. `settings` are those of kSentenceSettings.
  SentenceFiles(std::filesystem::path model_file, const std::filesystem::path& anchor,
                Settings settings);

  bool lists_modules() const { return list_.exists(); }
  // Those after the transformer, which is the graph.
  const std::vector<SentenceModule>& modules() const { return modules_; }
  [[noreturn]] void refuse(const SentenceModule& module, std::string_view expected) const;

  // `text` if given, else the prompt of that name, else the model's default, else "".
  std::string prompt(const std::optional<std::string>& text,
                     const std::optional<std::string>& name) const;
  // How to tokenise. A `max_length` of 0 leaves the limit to the files.
  EncodeOptions encode_options(const TextModel& model, const TokenJob& job,
                               size_t max_length) const;
  std::optional<int64_t> kept_dimensions() const { return model_.limit("truncate_dim"); }

 private:
  std::filesystem::path model_file_;
  Settings list_, model_, transformer_;
  std::vector<SentenceModule> modules_;
};

// The PyTorch class that a cross-encoder's configuration names for its scores.
std::optional<std::string> cross_encoder_activation(const TextModel& model);

using ScalarFunction = float (*)(float);
// From the name of a PyTorch class, such as torch.nn.modules.activation.Tanh.
ScalarFunction activation_named(std::string_view name);

}  // namespace ingot
