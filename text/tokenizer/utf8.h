// Reading and writing UTF-8. Unless a function says otherwise, its text must be valid.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ingot {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

struct Character {
  char32_t code;
  size_t size;
};

inline bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }
inline bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

Character wide_character_at(std::string_view text, size_t position);

inline Character character_at(std::string_view text, size_t position) {
  if (is_ascii(text[position])) return {static_cast<char32_t>(text[position]), 1};
  return wide_character_at(text, position);
}

// The start of the character that ends at `position`.
inline size_t previous_character(std::string_view text, size_t position) {
  do --position;
  while (is_continuation(text[position]));
  return position;
}

// The first position from `position` on that is not ASCII, or the text's size.
size_t skip_ascii(std::string_view text, size_t position);

size_t count_characters(std::string_view text);
std::string to_utf8(char32_t code);

// How many leading bytes of any string are valid UTF-8.
size_t valid_utf8_prefix(std::string_view bytes);

// How many bytes one U+FFFD stands for, in a string that does not start with a valid character:
// the longest start of one, or else one byte (the Unicode Standard's "maximal subpart").
size_t invalid_utf8_size(std::string_view bytes);

}  // namespace ingot
