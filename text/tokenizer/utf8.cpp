// Reading and writing UTF-8, on utf8proc.
#include "text/tokenizer/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace ingot {
namespace {

// The size of the first character, or a negative number if it is invalid.
ptrdiff_t read_character(std::string_view bytes, int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()), std::ssize(bytes), &code);
}

}  // namespace

Character wide_character_at(std::string_view text, size_t position) {
  int32_t code = 0;
  const ptrdiff_t size = read_character(text.substr(position), code);
  return {static_cast<char32_t>(code), static_cast<size_t>(size)};
}

size_t skip_ascii(std::string_view text, size_t position) {
  for (uint64_t block = 0; position + sizeof block <= text.size(); position += sizeof block) {
    std::memcpy(&block, text.data() + position, sizeof block);
    if (block & 0x8080808080808080) break;
  }
  while (position < text.size() && is_ascii(text[position])) ++position;
  return position;
}

size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

std::string to_utf8(char32_t code) {
  uint8_t bytes[4];
  return {bytes, bytes + utf8proc_encode_char(static_cast<int32_t>(code), bytes)};
}

size_t valid_utf8_prefix(std::string_view bytes) {
  size_t position = 0;
  while ((position = skip_ascii(bytes, position)) < bytes.size()) {
    int32_t code = 0;
    const ptrdiff_t size = read_character(bytes.substr(position), code);
    if (size < 0) break;
    position += size;
  }
  return position;
}

size_t invalid_utf8_size(std::string_view bytes) {
  // Only a character's second byte has a narrowed range, so any padding completes a longer start.
  for (size_t size = std::min<size_t>(bytes.size(), 3); size > 1; --size) {
    int32_t code = 0;
    if (read_character(std::string(bytes.substr(0, size)) + "\x80\x80", code) > 0) return size;
  }
  return 1;
}

}  // namespace ingot
