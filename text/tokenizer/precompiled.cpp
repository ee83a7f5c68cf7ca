// SentencePiece's precompiled normalizer: a double-array trie from characters to replacements.
#include <utf8proc.h>

#include <array>
#include <cstring>
#include <optional>

#include "runtime/error.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

std::string decode_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0, bit_count = 0;
  for (const char symbol : text) {
    const size_t digit = kDigits.find(symbol);
    if (digit == std::string_view::npos) fail("\"precompiled_charsmap\" is not base64");
    bits = bits << 6 | static_cast<uint32_t>(digit);
    bit_count += 6;
    if (bit_count < 8) continue;
    bit_count -= 8;
    bytes += static_cast<char>(bits >> bit_count);
  }
  return bytes;
}

size_t grapheme_end(std::string_view text, size_t position) {
  int32_t state = 0;
  Character previous = character_at(text, position);
  while ((position += previous.size) < text.size()) {
    const Character next = character_at(text, position);
    if (utf8proc_grapheme_break_stateful(static_cast<int32_t>(previous.code),
                                         static_cast<int32_t>(next.code), &state))
      break;
    previous = next;
  }
  return position;
}

// Characters of the replacement take the origins of those replaced, in order.
void replace_aligned(TextEditor& editor, std::string_view text, TextSpan span,
                     std::string_view replacement) {
  editor.remove(span);
  size_t source = span.begin;
  for (size_t position = 0; position < replacement.size();) {
    const size_t size = character_at(replacement, position).size;
    editor.insert(replacement.substr(position, size), source < span.end ? source : span.end - 1);
    position += size;
    if (source < span.end) source += character_at(text, source).size;
  }
}

class CharacterMap {
 public:
  // The trie's size in bytes, the trie, then the replacements, each ended by a zero.
  explicit CharacterMap(std::string_view blob) {
    uint32_t trie_size = 0;
    if (blob.size() >= sizeof trie_size) std::memcpy(&trie_size, blob.data(), sizeof trie_size);
    if (trie_size == 0 || trie_size % 4 != 0 || trie_size > blob.size() - sizeof trie_size)
      damaged();
    units_.resize(trie_size / 4);
    std::memcpy(units_.data(), blob.data() + sizeof trie_size, trie_size);
    replacements_ = blob.substr(sizeof trie_size + trie_size);
    if (valid_utf8_prefix(replacements_) != replacements_.size()) damaged();
    for (char byte = ' '; byte <= '~'; ++byte)
      plain_[static_cast<uint8_t>(byte)] = !find({&byte, 1});
  }

  void operator()(AlignedText& text) const {
    const std::string_view bytes = text.bytes;
    const size_t start = text.origins.empty() ? 0 : text.origins[0].begin;
    TextEditor editor(text);
    const auto replace = [&](TextSpan span) {
      const auto found = find(text.view(span));
      if (found) replace_aligned(editor, bytes, span, *found);
      return found.has_value();
    };
    for (size_t position = 0; position < bytes.size();) {
      // The string's final zero makes the look ahead safe.
      if (plain_[static_cast<uint8_t>(bytes[position])] && is_ascii(text.bytes[position + 1])) {
        ++position;
        continue;
      }
      // As in `tokenizers`, only a short grapheme is looked up whole.
      const size_t end = grapheme_end(bytes, position);
      if (end - position < 6 && replace({position, end})) position = end;
      while (position < end) {
        const size_t next = position + character_at(bytes, position).size;
        replace({position, next});
        position = next;
      }
    }
    editor.finish();
    // Metaspace asks whether a word starts the text, and deletions here do not change the answer.
    if (!text.origins.empty()) text.origins[0].begin = start;
  }

 private:
  [[noreturn]] static void damaged() { fail("\"precompiled_charsmap\" is damaged"); }

  static uint32_t offset(uint32_t unit) { return unit >> 10 << (unit & 0x200 ? 8 : 0); }
  static uint32_t label(uint32_t unit) { return unit & 0x800000FF; }
  static bool has_leaf(uint32_t unit) { return unit & 0x100; }

  uint32_t unit_at(size_t index) const {
    if (index >= units_.size()) damaged();
    return units_[index];
  }

  // The replacement for the shortest key that `text` starts with.
  std::optional<std::string_view> find(std::string_view text) const {
    size_t node = offset(units_[0]);
    for (const char symbol : text) {
      const auto byte = static_cast<uint8_t>(symbol);
      if (byte == 0) break;
      node ^= byte;
      const uint32_t unit = unit_at(node);
      if (label(unit) != byte) break;
      node ^= offset(unit);
      if (!has_leaf(unit)) continue;
      const size_t start = unit_at(node) & 0x7FFFFFFF;
      if (start > replacements_.size() || is_continuation(replacements_[start])) damaged();
      return replacements_.c_str() + start;
    }
    return {};
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
  std::array<bool, 256> plain_{};  // Printable ASCII that has no replacement.
};

}  // namespace

Normalizer::Step make_precompiled_normalizer(std::string_view base64) {
  return CharacterMap(decode_base64(base64));
}

}  // namespace ingot
