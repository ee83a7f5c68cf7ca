// The classes of characters, as Hugging Face `tokenizers` draws them.
//
// It takes punctuation and BertNormalizer's classes from Unicode 8, and normal forms and combining
// marks from Unicode 9. Models were trained on its ids, so later characters stay out of them here.
#pragma once

#include <cstddef>
#include <string_view>

namespace ingot {

bool is_wide_whitespace(char32_t code);
bool is_wide_punctuation(char32_t code);

inline bool is_whitespace(char32_t code) {
  if (code >= 0x80) return is_wide_whitespace(code);
  return code == ' ' || (code >= '\t' && code <= '\r');
}

// Every ASCII symbol counts.
inline bool is_punctuation(char32_t code) {
  if (code >= 0x80) return is_wide_punctuation(code);
  const bool letter = (code | 0x20) - 'a' < 26;
  return !letter && code - '0' >= 10 && code > ' ' && code < 0x7F;
}

bool is_number(char32_t code);
// Control, format and private-use characters.
bool is_control(char32_t code);
bool is_nonspacing_mark(char32_t code);
bool is_combining_mark(char32_t code);
bool is_ideograph(char32_t code);
// Whether the normal forms must leave this character alone, whatever today's tables say of it.
bool is_too_new_to_normalize(char32_t code);

// Where the whitespace that starts at `position` ends, and where that which ends there starts.
size_t skip_whitespace(std::string_view text, size_t position);
size_t skip_whitespace_backwards(std::string_view text, size_t position);

}  // namespace ingot
