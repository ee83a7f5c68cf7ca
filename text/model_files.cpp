// The layouts that exporters and the hub use.
#include "text/model_files.h"

#include "runtime/error.h"
#include "runtime/os/mapped_file.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

bool is_folder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

// The least time, if there is no such file.
fs::file_time_type time_written(const fs::path& file) {
  std::error_code absent;
  return fs::last_write_time(file, absent);
}

}  // namespace

ModelPlace::ModelPlace(const fs::path& model_file, Origin origin)
    : file_(model_file == kNameInMemory ? model_file : fs::absolute(model_file)),
      origin_(std::move(origin)),
      written_(time_written(file_)) {
  if (!origin_.folder.empty()) origin_.folder = fs::absolute(origin_.folder);
}

fs::path ModelPlace::sentence_anchor() const {
  return origin_.folder.empty() ? file_ : origin_.folder / "model.onnx";
}

void ModelPlace::require_unchanged() const {
  if (file_ == kNameInMemory) return;
  const auto refuse = [](const fs::path& path) {
    fail("{}: removed or replaced since the model was loaded, so its settings cannot be read",
         path.string());
  };
  for (const fs::path& folder : {file_.parent_path(), sentence_anchor().parent_path()}) {
    if (!is_folder(folder)) refuse(folder);
  }
  if (time_written(file_) != written_) refuse(file_);
}

fs::path find_model_file(const fs::path& path, const fs::path& file) {
  if (!is_folder(path)) {
    if (!file.empty()) fail("{}: not a folder, so it holds no {}", path.string(), file.string());
    return path;
  }
  const fs::path name = file.empty() ? "model.onnx" : file;
  std::set<fs::path> others;
  for (const fs::path& folder : {path, path / "onnx"}) {
    if (is_file(folder / name)) return folder / name;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
      if (entry.path().extension() == ".onnx") others.insert(entry.path().lexically_relative(path));
    }
  }
  if (others.empty()) fail("{}: the folder holds no .onnx file", path.string());
  return path / choose_other_model(path, file, others);
}

fs::path choose_other_model(const fs::path& place, const fs::path& file,
                            const std::set<fs::path>& others) {
  if (others.size() == 1 && file.empty()) return *others.begin();
  std::string list;
  for (const fs::path& other : others) {
    list += (list.empty() ? "" : ", ") + other.string();
  }
  fail("{}: there is no {}; choose with --file from {}", place.string(),
       file.empty() ? "model.onnx" : file.string(), list);
}

std::optional<fs::path> find_companion(const fs::path& model_file, std::string_view name) {
  if (model_file == kNameInMemory) return std::nullopt;
  // Links are not followed: in a hub cache they lead to a folder of unnamed blobs.
  const fs::path folder = fs::absolute(model_file).lexically_normal().parent_path();
  if (is_file(folder / name)) return model_file.parent_path() / name;
  // A folder with a tokenizer is a whole model, and the files above it are some other's.
  const bool whole = is_file(folder / "tokenizer.json") && folder.filename() != "onnx";
  if (!whole && is_file(folder.parent_path() / name)) return folder.parent_path() / name;
  return std::nullopt;
}

fs::path find_tokenizer_file(const fs::path& path) {
  if (path.extension() == ".json" && !is_folder(path)) return path;
  if (!is_folder(path) && !is_file(path)) fail("{}: no such file or folder", path.string());
  const auto found = find_companion(is_folder(path) ? path / "model.onnx" : path, "tokenizer.json");
  if (!found) fail("{}: there is no tokenizer.json beside the model", path.string());
  return *found;
}

}  // namespace ingot
