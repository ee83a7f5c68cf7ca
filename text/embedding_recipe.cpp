// Reads modules.json and the files that it names.
#include "text/embedding_recipe.h"

#include <algorithm>
#include <array>

#include "runtime/error.h"
#include "text/settings.h"

namespace ingot {
namespace {

Pooling pooling_of(const Settings& config) {
  struct Mode {
    std::string name, flag;
    std::optional<Pooling> pooling;
  };
  const std::array<Mode, 6> modes{{{"mean", "mean_tokens", Pooling::mean},
                                   {"cls", "cls_token", Pooling::cls},
                                   {"max", "max_tokens", Pooling::max},
                                   {"lasttoken", "lasttoken", Pooling::last},
                                   {"mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
                                   {"weightedmean", "weightedmean_tokens"}}};
  const auto chosen = [&](const Mode& mode) {
    return config.text("pooling_mode") == mode.name ||
           config.flag("pooling_mode_" + mode.flag).value_or(false);
  };
  const auto mode = std::ranges::find_if(modes, chosen);
  if (std::ranges::count_if(modes, chosen) != 1 || !mode->pooling) {
    fail("{}: the pooling is not one of mean, cls, max and last", config.file().string());
  }
  return *mode->pooling;
}

Settings config_of(const Settings& module) {
  const std::filesystem::path folder = module.text("path").value_or("");
  if (folder.is_absolute() || std::ranges::count(folder, std::filesystem::path("..")) > 0) {
    fail("{}: the path {} leaves the model's folder", module.file().string(), folder.string());
  }
  return Settings(module.file().parent_path() / folder / "config.json");
}

void follow_modules(const Settings& modules, EmbedOptions& options) {
  bool normalizes = false;
  for (const Settings& module : modules.items()) {
    const std::string type = module.text("type").value_or("");
    if (type.ends_with(".Normalize")) {
      normalizes = true;
    } else if (type.ends_with(".Pooling") && !options.pooling) {
      const Settings config = config_of(module);
      options.pooling = pooling_of(config);
      if (!options.prompt->empty() && !config.flag("include_prompt").value_or(true)) {
        fail("{}: pooling that leaves out the prompt is not supported", config.file().string());
      }
    } else if (!type.ends_with(".Pooling") && !type.ends_with(".Transformer")) {
      fail("{}: the module {} is not supported", modules.file().string(), type);
    }
  }
  options.normalize = options.normalize.value_or(normalizes || !modules.exists());
}

std::string named_prompt(const std::optional<std::string>& asked,
                         const std::filesystem::path& model_file) {
  const Settings config = Settings::beside(model_file, "config_sentence_transformers.json");
  const auto name = asked ? asked : config.text("default_prompt_name");
  if (!name) return "";
  const auto prompt = config.section("prompts").text(*name);
  if (!prompt) fail("{}: the model has no prompt named \"{}\"", model_file.string(), *name);
  return *prompt;
}

}  // namespace

EmbedOptions complete_options(EmbedOptions options, const std::filesystem::path& model_file,
                              bool pooled_by_graph) {
  if (!options.prompt) options.prompt = named_prompt(options.prompt_name, model_file);
  const Settings config = Settings::beside(model_file, "sentence_bert_config.json");
  if (config.flag("do_lower_case").value_or(false)) {
    fail("{}: do_lower_case is not supported", config.file().string());
  }
  if (options.max_length == 0) options.max_length = config.limit("max_seq_length").value_or(0);
  if (pooled_by_graph && !options.pooling) {
    options.normalize = options.normalize.value_or(false);
    return options;
  }
  follow_modules(Settings::beside(model_file, "modules.json"), options);
  if (!options.pooling) {
    fail(
        "{}: nothing says how this model pools its tokens; choose with --pooling mean, cls, max "
        "or last",
        model_file.string());
  }
  return options;
}

}  // namespace ingot
