// Whatever is on disk under that path wins. Only what is not, and could be a name, goes to the hub.
#include "text/model_source.h"

#include <algorithm>

#include "engine/token_inputs.h"
#include "text/hub/names.h"
#include "text/hub/repository.h"
#include "text/missing_path.h"
#include "text/model_files.h"
#include "text/sentence_files.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using hub::Repository, hub::Unavailable;

bool is_missing(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() == fs::file_type::not_found;
}

bool could_be_name(const fs::path& path) {
  return hub::is_repository_name(path.native()) && path.extension() != ".onnx" &&
         path.extension() != ".json";
}

[[noreturn]] void fail_on_absent(const Repository& repository, const std::string& name,
                                 const std::string& file) {
  if (repository.is_online()) fail("{}: the repository has no {}", name, file);
  throw Unavailable(std::format("{} is not cached", file), Unavailable::Kind::lasting);
}

// As find_model_file chooses in a folder.
std::string choose_model(Repository& repository, const std::string& name, const fs::path& file) {
  const std::string wanted = file.empty() ? "model.onnx" : file.lexically_normal();
  const std::array places{wanted, "onnx/" + wanted};
  for (const std::string& place : places) {
    if (repository.has(place)) return place;
  }
  std::set<fs::path> others;
  for (const std::string& each : repository.files()) {
    if (each.ends_with(".onnx")) others.insert(each);
  }
  // The one model in the cache need not be the repository's only one.
  const auto is_absent = [&](const std::string& place) {
    return repository.is_known_absent(place);
  };
  if (!repository.is_online() && (others.empty() || !std::ranges::all_of(places, is_absent))) {
    fail_on_absent(repository, name, wanted);
  }
  if (others.empty()) {
    fail(
        "{0}: the repository has no .onnx file; export one, then pass its folder: pip install "
        "'optimum-onnx[onnxruntime]' && optimum-cli export onnx --model {0} {1}-onnx",
        name, fs::path(name).filename().string());
  }
  return choose_other_model(name, file, others);
}

template <class Work>
fs::path from_hub(const fs::path& name, const hub::HubOptions& options, const Work& work) {
  fs::path found;
  bool has_repository = false;
  try {
    Repository::use(name, options, false, [&](Repository& repository) {
      has_repository = true;
      found = work(repository);
    });
  } catch (const Unavailable& error) {
    if (has_repository) fail("{}: {}", name.string(), error.what());
    fail("{}; as a Hugging Face name{}: {}", describe_missing(name),
         options.revision ? std::format(" at \"{}\"", *options.revision) : "", error.what());
  }
  return found;
}

// What config.json says is a repository's name here, and never a path.
std::optional<std::string> origin_of(const fs::path& model_file) {
  try {
    const auto name = Settings::beside(model_file, "config.json").text("_name_or_path");
    return name && hub::is_repository_name(*name) ? name : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // for the job that needs the file to refuse
  }
}

bool has_output(const OnnxModel& model, std::string_view name) {
  return std::ranges::count(model.outputs(), name, &Port::name) > 0;
}

}  // namespace

ModelSource::ModelSource(fs::path given, fs::path file, hub::HubOptions options)
    : given_(std::move(given)),
      file_(std::move(file)),
      options_(std::move(options)),
      is_name_(is_missing(given_)) {
  if (is_name_ && !could_be_name(given_)) fail("{}", describe_missing(given_));
  if (!is_name_ && options_.revision) {
    options_.warn(std::format("{} is a local path, so the revision \"{}\" is not used",
                              given_.string(), *options_.revision));
  }
}

fs::path ModelSource::model_file() const {
  if (!is_name_) return find_model_file(given_, file_);
  return from_hub(given_, options_, [&](Repository& repository) {
    const fs::path file = repository.folder() / choose_model(repository, given_, file_);
    // The settings come first, so that a cached model never runs without them.
    tokenizer_files(file, repository);
    settings_files(file, repository);
    sentence_files(file, repository);
    repository.fetch(file);
    external_data_files(file, repository);
    return file;
  });
}

fs::path ModelSource::tokenizer_file() const {
  if (!is_name_) return find_tokenizer_file(file_.empty() ? given_ : given_ / file_);
  return from_hub(given_, options_, [&](Repository& repository) {
    const std::string chosen = file_.lexically_normal();
    if (file_.extension() == ".json") {
      if (!repository.has(chosen)) fail_on_absent(repository, given_, chosen);
      repository.fetch(repository.folder() / chosen);
      return repository.folder() / chosen;
    }
    if (!chosen.empty() && !hub::is_inner_path(chosen)) fail_on_absent(repository, given_, chosen);
    const bool in_own_folder = file_.has_parent_path();
    const fs::path model = repository.folder() / (in_own_folder ? chosen : "onnx/model.onnx");
    const FilesByRole files = tokenizer_files(model, repository);
    if (files.empty()) fail_on_absent(repository, given_, "tokenizer.json");
    return files.begin()->second;
  });
}

Origin ModelSource::origin(const fs::path& model_file, const OnnxModel& model) const {
  const bool gives_logits = has_output(model, "logits");
  if (!is_name_ || !takes_tokens(model) || (gives_logits && has_past(model))) return {};
  const std::optional<std::string> origin = origin_of(model_file);
  if (!origin || *origin == given_ || find_companion(model_file, "modules.json")) return {};

  // The revision is the copy's. If that is fixed, cached files of the origin spare a request.
  const bool is_pinned = hub::is_git_hash(options_.revision.value_or(""));
  hub::HubOptions options = options_;
  options.revision.reset();
  fs::path folder;
  try {
    Repository::use(*origin, options, is_pinned, [&](Repository& repository) {
      folder.clear();
      repository.require_whole_cache();
      repository.fetch(repository.folder() / "modules.json");
      if (!repository.has("modules.json")) return;
      const FilesByRole files = sentence_files(repository.folder() / "model.onnx", repository);
      // A head may have been trained on an embedder, whose modules it then has no use for.
      const auto is_module = [](const auto& each) { return each.first.starts_with("module "); };
      if (!gives_logits || std::ranges::none_of(files, is_module)) folder = repository.folder();
    });
  } catch (const Unavailable& error) {
    return {.failure = std::format("{}: cannot get sentence-transformers' files from {}: {}",
                                   given_.string(), *origin, error.what())};
  }
  return {.folder = folder};
}

}  // namespace ingot
