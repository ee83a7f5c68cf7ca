// The 128-bit XXH3 of each file's role, size and bytes, in the order of the roles.
#include "text/model_digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/error.h"
#include "runtime/os/file_chunks.h"
#include "text/needed_files.h"

namespace ingot {

std::string model_digest(const std::filesystem::path& model_file,
                         const std::filesystem::path& sentence_folder) {
  if (model_file.filename() == kNameInMemory) fail("a model from memory has no files to hash");
  FileSupply on_disk;
  FilesByRole files{{"model", model_file}};
  files.merge(external_data_files(model_file, on_disk));
  files.merge(tokenizer_files(model_file, on_disk));
  files.merge(settings_files(model_file, on_disk));
  files.merge(sentence_files(sentence_folder.empty() ? model_file : sentence_folder / "model.onnx",
                             on_disk));

  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (const auto& [role, path] : files) {
    const MappedFile file(path, 0);
    const std::string heading = std::format("{}\n{}\n", role, file.bytes().size());
    XXH3_128bits_update(&state, heading.data(), heading.size());
    for_each_chunk(file,
                   [&](auto chunk) { XXH3_128bits_update(&state, chunk.data(), chunk.size()); });
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return std::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace ingot
