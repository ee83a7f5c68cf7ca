// Reads the files that sentence-transformers 2 to 5 write.
#include "text/sentence_files.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ops/element_functions.h"
#include "runtime/error.h"
#include "runtime/os/contained_path.h"
#include "runtime/os/mapped_file.h"
#include "text/model_files.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The last part of a class's name if it is in `package`, whose inner layout varies by version.
std::string_view class_in(std::string_view package, std::string_view name) {
  return name.starts_with(package) ? name.substr(name.rfind('.') + 1) : name;
}

SentenceModule read_module(const Settings& entry) {
  const fs::path folder = entry.text("path").value_or("");
  const auto describe = [&] {
    return std::format("{}: the path {}", entry.file().string(), folder.c_str());
  };
  in_context(describe, [&] {
    require_plain_relative(folder);
    for (const char* name : {".", "config.json", "model.safetensors"}) {
      std::error_code absent;
      if (exists(entry.file().parent_path() / folder / name, absent)) {
        resolve_beside(entry.file(), folder / name);
      }
    }
  });
  return {std::string(class_in("sentence_transformers.", entry.text("type").value_or(""))),
          entry.file().parent_path() / folder};
}

std::string weights_of(const SentenceModule& module) {
  const fs::path pickle = module.folder / "pytorch_model.bin";
  std::error_code unreadable;
  if (!exists(module.weights_file(), unreadable) && exists(pickle, unreadable)) {
    fail(
        "{}: expected model.safetensors, found a pickle; convert it in that folder: python -c "
        "\"import torch, safetensors.torch as s; s.save_file(torch.load('pytorch_model.bin', "
        "'cpu', weights_only=True), 'model.safetensors')\"",
        pickle.string());
  }
  return std::string(MappedFile(module.weights_file()).text());
}

void read_own_files(SentenceModule& module) {
  if (module.has_config()) {
    module.kept_config =
        Kept<Settings>::from([&] { return Settings(module.folder / "config.json"); });
  }
  if (module.has_weights()) {
    module.weights = Kept<std::string>::from([&] { return weights_of(module); });
  }
}

void require_plain_text(const Settings& transformer) {
  if (transformer.section("modality_config").section("message").exists()) {
    fail("{}: texts go through a chat template, which is not supported",
         transformer.file().string());
  }
  const Settings processing = transformer.section("processing_kwargs");
  for (const char* part : {"common", "text"}) {
    for (const std::string& key : processing.section(part).keys()) {
      if (key != "max_length" && key != "padding") {
        fail("{}: the processing option \"{}\" is not supported", transformer.file().string(), key);
      }
    }
  }
}

std::optional<int64_t> length_limit(const Settings& transformer) {
  const Settings processing = transformer.section("processing_kwargs");
  for (const auto& limit : {processing.section("text").limit("max_length"),
                            processing.section("common").limit("max_length"),
                            transformer.section("processor_kwargs").limit("model_max_length"),
                            transformer.section("tokenizer_args").limit("model_max_length")}) {
    if (limit) return limit;
  }
  return transformer.limit("max_seq_length");
}

}  // namespace

std::vector<SentenceModule> read_modules(const Settings& list) {
  std::vector<SentenceModule> modules;
  for (const Settings& entry : list.items()) {
    constexpr size_t kMaxModules = 64;  // each may read the same weights again
    if (modules.size() == kMaxModules) {
      fail("{}: over the limit of {} modules", list.file().string(), kMaxModules);
    }
    modules.push_back(read_module(entry));
  }
  return modules;
}

bool names_transformer_settings(std::string_view name) {
  return name.starts_with("sentence_") && name.ends_with("_config.json");
}

std::optional<fs::path> find_transformer_settings(const fs::path& folder) {
  std::set<fs::path> found;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / ".", absent)) {
    const std::string name = entry.path().filename();
    if (names_transformer_settings(name)) found.insert(folder / name);
  }
  return found.empty() ? std::nullopt : std::optional(*found.begin());
}

SentenceFiles::SentenceFiles(fs::path model_file, const fs::path& anchor, Settings settings)
    : model_file_(std::move(model_file)),
      list_(Settings::beside(anchor, "modules.json")),
      model_(std::move(settings)),
      transformer_(Settings::beside(anchor, "sentence_bert_config.json")) {
  modules_ = read_modules(list_);
  if (!modules_.empty() && modules_[0].type == "Transformer") {
    if (!transformer_.exists()) {
      transformer_ = Settings(find_transformer_settings(modules_[0].folder));
    }
    modules_.erase(modules_.begin());
  }
  require_plain_text(transformer_);
  for (SentenceModule& module : modules_) read_own_files(module);
}

void SentenceFiles::refuse(const SentenceModule& module, std::string_view expected) const {
  fail("{}: the module {} is not supported; expected {}", list_.file().string(), module.type,
       expected);
}

std::string SentenceFiles::prompt(const std::optional<std::string>& text,
                                  const std::optional<std::string>& name) const {
  if (text) return *text;
  const auto chosen = name ? name : model_.text("default_prompt_name");
  if (!chosen) return "";
  const Settings prompts = model_.section("prompts");
  std::string names;
  for (const std::string& key : prompts.keys()) {
    if (key == chosen) return prompts.text(key).value_or("");
    names += (names.empty() ? "" : ", ") + key;
  }
  // The library gives every model these two, empty. Without its files, nothing says that they are.
  if (model_.exists() && (chosen == "query" || chosen == "document")) return "";
  fail("{}: the model has no prompt named \"{}\"; it has {}", model_file_.string(), *chosen,
       names.empty() ? "none" : names);
}

EncodeOptions SentenceFiles::encode_options(const TextModel& model, const TokenJob& job,
                                            size_t max_length) const {
  if (const auto limit = length_limit(transformer_); limit && max_length == 0) {
    max_length = std::min(*limit, model.max_positions(job).value_or(*limit));
  }
  EncodeOptions options = model.encode_options(job, max_length);
  options.lowercase = transformer_.flag("do_lower_case").value_or(false);
  return options;
}

std::optional<std::string> cross_encoder_activation(const TextModel& model) {
  const Settings& own = model.settings(kSentenceSettings);
  if (auto name = own.text("activation_fn")) return name;
  const Settings& config = model.settings("config.json");
  if (auto name = config.section("sentence_transformers").text("activation_fn")) return name;
  return config.text("sbert_ce_default_activation_function");
}

ScalarFunction activation_named(std::string_view name) {
  const std::string_view type = class_in("torch.", name);
  if (type == "Identity") return [](float x) { return x; };
  if (type == "Tanh") return [](float x) { return std::tanh(x); };
  if (type == "Sigmoid") return [](float x) { return apply_to_reals(Function::sigmoid, x, x); };
  if (type == "ReLU") return [](float x) { return activate(Activation::relu, x); };
  if (type == "GELU") return [](float x) { return activate(Activation::gelu_erf, x); };
  if (type == "SiLU") return [](float x) { return activate(Activation::silu, x); };
  fail(
      "the activation {} is not supported; expected torch.nn's Identity, Tanh, Sigmoid, ReLU, "
      "GELU or SiLU",
      name);
}

}  // namespace ingot
