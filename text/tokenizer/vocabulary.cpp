// Builds a vocabulary's tables.
#include "text/tokenizer/vocabulary.h"

#include <algorithm>
#include <bit>

#include "runtime/error.h"

namespace ingot {

void fail_on_collisions() {
  fail("tokens whose hashes collide are over the limit of {}", kMaxProbes);
}

Vocabulary::Vocabulary(StringList tokens, std::vector<int32_t> ids)
    : tokens_(std::move(tokens)), ids_(std::move(ids)), slots_(std::bit_ceil(2 * ids_.size() + 1)) {
  if (!ids_.empty()) entry_of_id_.assign(std::ranges::max(ids_) + 1, kNoEntry);
  for (uint32_t entry = 0; entry < ids_.size(); ++entry) {
    const std::string_view token = tokens_[entry];
    const uint32_t token_hash = hash(token);
    slots_[slot_of(token, token_hash)] = {token_hash, entry};
    entry_of_id_[ids_[entry]] = entry;
    longest_token_ = std::max(longest_token_, token.size());
  }
}

}  // namespace ingot
