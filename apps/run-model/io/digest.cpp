// XXH3. Manifests keep these hashes, so what goes into them must not change.
#include "io/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <fmt/format.h>

#include "io/input_file.h"

namespace run_model {

struct Digest::State : XXH3_state_t {};

Digest::Digest() : state_(std::make_unique<State>()) { XXH3_128bits_reset(state_.get()); }
Digest::~Digest() = default;

void Digest::add(std::string_view bytes) {
  if (!bytes.empty()) XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
}

void Digest::add_file(const std::filesystem::path& file) {
  InputFile input(file);
  std::string buffer(1 << 16, '\0');
  while (const size_t size = input.read_some(buffer.data(), buffer.size()))
    add({buffer.data(), size});
}

void Digest::add_row(std::string_view text, std::string_view id) {
  add(fmt::format("{} {} ", text.size(), id.size()));
  add(text);
  add(id);
}

std::string Digest::hexadecimal() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace run_model
