// 128-bit hashes of contents, which guard against accidents and not against forgery.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace ingot::cpu {

using Digest = std::array<uint64_t, 2>;
using Bytes = std::span<const std::byte>;

Digest digest_of(Bytes bytes);

inline constexpr size_t kDigestChunk = size_t{64} << 10;

// Of a label and some parts. These are cut into chunks, which the threads share out, and the
// result does not depend on their number. `of_chunk` may fetch a chunk of a part as it hashes it.
using ChunkDigest = std::function<Digest(size_t part, Bytes chunk)>;
Digest digest_of(std::string_view label, std::span<const Bytes> parts, int threads,
                 const ChunkDigest& of_chunk = {});

}  // namespace ingot::cpu
