// One hash of all the files that decide a model's results.
#pragma once

#include <filesystem>
#include <string>

namespace ingot {

// `sentence_folder` is that of an Origin. Manifests of shards keep the result, so it must not
// change.
std::string model_digest(const std::filesystem::path& model_file,
                         const std::filesystem::path& sentence_folder);

}  // namespace ingot
