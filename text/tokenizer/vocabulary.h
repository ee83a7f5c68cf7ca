// Tokens and their ids, looked up either way.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

inline constexpr int32_t kNoToken = -1;

// In a hash table that is at most half full, only keys that were made to collide come near this.
inline constexpr size_t kMaxProbes = 1024;
[[noreturn]] void fail_on_collisions();

// Many short strings in one allocation.
class StringList {
 public:
  void push_back(std::string_view text) {
    bytes_ += text;
    bounds_.push_back(static_cast<uint32_t>(bytes_.size()));
  }
  size_t size() const { return bounds_.size() - 1; }
  std::string_view operator[](size_t index) const {
    return {bytes_.data() + bounds_[index], bounds_[index + 1] - bounds_[index]};
  }

 private:
  std::string bytes_;
  std::vector<uint32_t> bounds_{0};
};

class Vocabulary {
 public:
  // Of a token that is listed twice, the later id is found.
  explicit Vocabulary(StringList tokens = {}, std::vector<int32_t> ids = {});

  // The id, or kNoToken.
  int32_t find(std::string_view token) const {
    const uint32_t entry = slots_[slot_of(token, hash(token))].entry;
    return entry == kNoEntry ? kNoToken : ids_[entry];
  }
  std::optional<std::string_view> token(int32_t id) const {
    if (static_cast<size_t>(id) >= id_count() || entry_of_id_[id] == kNoEntry) return {};
    return tokens_[entry_of_id_[id]];
  }

  size_t token_count() const { return tokens_.size(); }
  size_t id_count() const { return entry_of_id_.size(); }  // One more than the largest id.
  size_t longest_token() const { return longest_token_; }

 private:
  static constexpr uint32_t kNoEntry = UINT32_MAX;
  struct Slot {
    uint32_t hash = 0, entry = kNoEntry;
  };

  static uint32_t hash(std::string_view token) {
    return static_cast<uint32_t>(std::hash<std::string_view>{}(token));
  }

  // The slot that holds the token, or the empty one where it belongs.
  size_t slot_of(std::string_view token, uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    for (size_t probe = 0; probe < kMaxProbes; ++probe) {
      const size_t index = (hash + probe) & mask;
      const Slot& slot = slots_[index];
      if (slot.entry == kNoEntry || (slot.hash == hash && tokens_[slot.entry] == token))
        return index;
    }
    fail_on_collisions();
  }

  StringList tokens_;
  std::vector<int32_t> ids_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> entry_of_id_;
  size_t longest_token_ = 0;
};

}  // namespace ingot
