// Hashes chunks with XXH3, then the list of their hashes.
#include "ops/cpu/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/scheduler.h"

namespace ingot::cpu {

Digest digest_of(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Digest digest_of(std::string_view label, std::span<const Bytes> parts, int threads,
                 const ChunkDigest& of_chunk) {
  std::vector<std::pair<size_t, Bytes>> chunks;
  for (size_t part = 0; part < parts.size(); ++part) {
    for (size_t at = 0; at < parts[part].size(); at += kDigestChunk) {
      const Bytes rest = parts[part].subspan(at);
      chunks.emplace_back(part, rest.first(std::min(rest.size(), kDigestChunk)));
    }
  }
  std::vector<Digest> digests(chunks.size());
  // Each thread takes one run, so that two seldom fault on the same huge page.
  parallel_for(threads, threads, [&](int64_t run) {
    const Interval own = share_of(std::ssize(chunks), run, threads);
    for (int64_t i = own.begin; i < own.end; ++i) {
      const auto [part, chunk] = chunks[i];
      digests[i] = of_chunk ? of_chunk(part, chunk) : digest_of(chunk);
    }
  });
  digests.push_back(digest_of(std::as_bytes(std::span(label))));
  return digest_of(std::as_bytes(std::span(digests)));
}

}  // namespace ingot::cpu
