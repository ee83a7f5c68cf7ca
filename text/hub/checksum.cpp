// Hashes with the libcrypto that libcurl brings.
#include "text/hub/checksum.h"

#include <openssl/evp.h>

#include <array>
#include <memory>

#include "runtime/error.h"
#include "runtime/os/file_chunks.h"
#include "text/hub/curl_library.h"
#include "text/hub/names.h"

namespace ingot::hub {

bool has_checksum(const std::filesystem::path& file, std::string_view expected,
                  const std::function<void()>& tick) {
  const auto require = [](bool done) {
    if (!done) fail("libcrypto could not compute a checksum");
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(
      INGOT_CURL_FUNCTION(EVP_MD_CTX_new)(), INGOT_CURL_FUNCTION(EVP_MD_CTX_free));
  require(state != nullptr);
  const auto method =
      is_git_hash(expected) ? INGOT_CURL_FUNCTION(EVP_sha1) : INGOT_CURL_FUNCTION(EVP_sha256);
  require(INGOT_CURL_FUNCTION(EVP_DigestInit_ex)(state.get(), method(), nullptr) == 1);
  const auto update = INGOT_CURL_FUNCTION(EVP_DigestUpdate);

  const MappedFile contents(file, 0);
  if (is_git_hash(expected)) {
    const std::string header = std::format("blob {}", contents.bytes().size());
    require(update(state.get(), header.c_str(), header.size() + 1) == 1);
  }
  for_each_chunk(contents, [&](std::span<const std::byte> chunk) {
    require(update(state.get(), chunk.data(), chunk.size()) == 1);
    tick();
  });

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  require(INGOT_CURL_FUNCTION(EVP_DigestFinal_ex)(state.get(), digest.data(), &size) == 1);
  std::string found;
  for (const unsigned char byte : std::span(digest).first(size))
    found += std::format("{:02x}", byte);
  return found == expected;
}

}  // namespace ingot::hub
