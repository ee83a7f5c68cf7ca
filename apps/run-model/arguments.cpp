// Loads what MODEL names.
#include "arguments.h"

#include "io/console.h"

namespace run_model {
namespace {

template <class Loaded>
Loaded load_with_progress(const Path& path, ingot::ModelOptions options) {
  ProgressBar bar(true);
  options.progress = [&](std::string_view file, uint64_t done, uint64_t total) {
    if (!bar.is_due()) return;
    const auto megabytes = [](uint64_t bytes) { return static_cast<double>(bytes) / 1e6; };
    bar.draw(done, total,
             fmt::format("{:.1f} of {:.1f} MB, {}", megabytes(done), megabytes(total),
                         printable(Path(file).filename().native())));
  };
  return Loaded(path, options);
}

}  // namespace

ingot::Model ModelArguments::load() const {
  return load_with_progress<ingot::Model>(path, options);
}

ingot::Tokenizer ModelArguments::load_tokenizer() const {
  return load_with_progress<ingot::Tokenizer>(path, options);
}

}  // namespace run_model
