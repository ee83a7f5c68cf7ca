// Builds a trie level by level from the sorted keys.
#include "text/tokenizer/trie.h"

#include <algorithm>

#include "runtime/error.h"

namespace ingot {
namespace {

struct SortedKey {
  uint64_t head;  // The first bytes, the first highest, so that most steps touch no string.
  uint32_t size;
  int32_t index;
};
constexpr size_t kHeadSize = sizeof(uint64_t);

std::vector<SortedKey> sort_keys(const std::vector<std::string_view>& keys) {
  std::vector<SortedKey> sorted;
  sorted.reserve(keys.size());
  for (const std::string_view key : keys) {
    constexpr size_t kLongestKey = 4096;  // a search from each byte of a text may go this far
    if (key.size() > kLongestKey) fail("a token is over the limit of {} bytes", kLongestKey);
    uint64_t head = 0;
    for (size_t i = 0; i < kHeadSize; ++i) {
      head = head << 8 | (i < key.size() ? static_cast<uint8_t>(key[i]) : 0);
    }
    sorted.push_back(
        {head, static_cast<uint32_t>(key.size()), static_cast<int32_t>(sorted.size())});
  }
  std::ranges::stable_sort(sorted, [&](const SortedKey& a, const SortedKey& b) {
    return a.head != b.head ? a.head < b.head : keys[a.index] < keys[b.index];
  });
  return sorted;
}

}  // namespace

Trie::Trie(const std::vector<std::string_view>& keys) : labels_(1) {
  const std::vector<SortedKey> sorted = sort_keys(keys);
  const auto byte_of = [&](const SortedKey& key, size_t depth) {
    if (depth >= kHeadSize) return keys[key.index][depth];
    return static_cast<char>(key.head >> 8 * (kHeadSize - 1 - depth));
  };

  struct Run {  // The sorted keys that pass through one node.
    uint32_t begin, end;
  };
  std::vector<Run> level{{0, static_cast<uint32_t>(sorted.size())}}, next;
  for (size_t depth = 0; !level.empty(); ++depth) {
    for (auto [i, end] : level) {
      Node node{static_cast<uint32_t>(labels_.size())};
      for (; i < end && sorted[i].size == depth; ++i) node.key = sorted[i].index;
      nodes_.push_back(node);
      while (i < end) {
        const uint32_t begin = i;
        const char label = byte_of(sorted[i++], depth);
        while (i < end && byte_of(sorted[i], depth) == label) ++i;
        labels_.push_back(label);
        next.push_back({begin, i});
      }
    }
    level.swap(next);
    next.clear();
  }
  nodes_.push_back({static_cast<uint32_t>(labels_.size())});
}

}  // namespace ingot
