// A file that a text job reads must be listed here, or it is neither downloaded nor hashed.
#include "text/needed_files.h"

#include <algorithm>

#include "loader/external_files.h"
#include "runtime/error.h"
#include "text/model_files.h"
#include "text/sentence_files.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

FilesByRole companions(const fs::path& model_file, FileSupply& supply,
                       std::initializer_list<const char*> names) {
  FilesByRole files;
  const fs::path folder = model_file.parent_path();
  for (const char* name : names) {
    supply.fetch(folder / name);
    if (std::error_code absent; !fs::exists(folder / name, absent)) {
      supply.fetch(folder.parent_path() / name);
    }
    if (const auto found = find_companion(model_file, name)) files[name] = *found;
  }
  return files;
}

bool add(FilesByRole& files, const std::string& role, const fs::path& file, FileSupply& supply) {
  supply.fetch(file);
  std::error_code absent;
  if (!fs::is_regular_file(file, absent)) return false;
  files[role] = file;
  return true;
}

// A list that cannot be read is for the job that needs it to refuse.
std::vector<SentenceModule> modules_in(const fs::path& list) {
  try {
    return read_modules(Settings(list));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

FilesByRole tokenizer_files(const fs::path& model_file, FileSupply& supply) {
  return companions(model_file, supply, {"tokenizer.json"});
}

FilesByRole settings_files(const fs::path& model_file, FileSupply& supply) {
  return companions(model_file, supply,
                    {"config.json", "generation_config.json", "tokenizer_config.json",
                     "special_tokens_map.json"});
}

FilesByRole sentence_files(const fs::path& model_file, FileSupply& supply) {
  constexpr const char* kTransformerSettings = "sentence_bert_config.json";
  FilesByRole files =
      companions(model_file, supply,
                 {kTransformerSettings, "config_sentence_transformers.json", "modules.json"});
  if (!files.contains("modules.json")) return files;
  for (size_t number = 0; const SentenceModule& module : modules_in(files["modules.json"])) {
    const auto add_own = [&, index = number++](const char* name) {
      return add(files, std::format("module {} {}", index, name), module.folder / name, supply);
    };
    if (module.type == "Transformer" && !files.contains(kTransformerSettings)) {
      supply.fetch_matching(module.folder, names_transformer_settings);
      if (const auto found = find_transformer_settings(module.folder)) {
        files[kTransformerSettings] = *found;
      }
    }
    if (module.has_config()) add_own("config.json");
    // The job then says how to convert the pickle.
    if (module.has_weights() && !add_own("model.safetensors")) add_own("pytorch_model.bin");
  }
  return files;
}

FilesByRole external_data_files(const fs::path& model_file, FileSupply& supply) {
  FilesByRole files;
  for (const std::string& location : external_locations(model_file)) {
    // The loader refuses these.
    const fs::path relative = location;
    if (relative.has_root_path() || std::ranges::count(relative, fs::path("..")) > 0) continue;
    add(files, "data " + location, model_file.parent_path() / relative, supply);
  }
  return files;
}

}  // namespace ingot
