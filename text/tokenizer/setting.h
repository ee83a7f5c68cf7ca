// A JSON value from tokenizer.json, with accessors that say what is missing or mistyped.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// Tables are indexed by id, so this bounds what a small file can make us allocate.
inline constexpr int32_t kMaxTokenId = (1 << 24) - 1;

struct Setting {
  enum class Kind { null, boolean, number, string, list, object };

  Kind kind = Kind::null;
  std::string name;  // Its key; an item of a list has the list's.
  double number = 0;
  std::string string;
  std::vector<Setting> children;

  // A member that is null counts as absent.
  const Setting* find(std::string_view key) const;
  const Setting& operator[](std::string_view key) const;

  bool flag() const;
  size_t count() const;
  int32_t id() const;
  const std::string& text() const;
  const std::string& character() const;  // A text of one character.
  std::span<const Setting> items() const;

  bool flag_or(std::string_view key, bool otherwise) const;
  std::string text_or(std::string_view key, std::string_view otherwise) const;
  // A short text that is joined to each piece of a word. Empty if it is absent.
  std::string affix(std::string_view key) const;

  // Fails, saying that this text is not one of the values that are implemented.
  [[noreturn]] void refuse() const;
};

// The components of a section in order, with each Sequence (listed under `list_key`) spliced in.
std::vector<const Setting*> flatten_sequence(const Setting* section, std::string_view list_key);

// Fails unless `number` can be a token's id.
int32_t to_token_id(double number);

}  // namespace ingot
