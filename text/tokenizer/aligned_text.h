// Text that can remember where each of its bytes came from.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/tokenizer.h"

namespace ingot {

// Also after normalization, so that positions in a word fit in 32 bits.
inline constexpr size_t kMaxTextSize = size_t{1} << 30;
void check_text_size(size_t size);

// Steps that each lengthen a text would multiply. All of them together may get this far.
inline constexpr size_t kMaxGrowth = 256;
inline size_t grown_size(size_t size) { return kMaxGrowth * (size + 1); }
void check_growth(size_t size, size_t limit);

struct AlignedText {
  std::string bytes;
  // For each byte, the character of the original text behind it. Empty when nobody needs them.
  std::vector<TextSpan> origins;
  size_t size_limit = kMaxTextSize;  // Passes to any text that is made from this one.

  static AlignedText from_original(std::string_view text, bool with_origins);
  AlignedText slice(TextSpan span) const;

  std::string_view view(TextSpan span) const {
    return {bytes.data() + span.begin, span.end - span.begin};
  }
  TextSpan origin(TextSpan span) const {
    return {origins[span.begin].begin, origins[span.end - 1].end};
  }

  void append(const AlignedText& source, TextSpan span);
  // The new bytes get the origin of the source's byte at `like`.
  void append(std::string_view text, const AlignedText& source, size_t like);
};

// Edits a text from left to right. It copies nothing unless something changes.
class TextEditor {
 public:
  explicit TextEditor(AlignedText& text) : text_(text) {}

  void remove(TextSpan span);
  // Inserts where the last removal was, with the origin of the byte at `like`.
  void insert(std::string_view bytes, size_t like) { edited_.append(bytes, text_, like); }
  // The new bytes get the origin of the last one that they replace.
  void replace(TextSpan span, std::string_view bytes);
  // Until this is called, the text reads as it did.
  void finish();

 private:
  AlignedText& text_;
  AlignedText edited_;
  size_t position_ = 0;
  bool changed_ = false;
};

// Appends part of `source` with each byte written as its character of the byte alphabet.
void append_byte_characters(AlignedText& target, const AlignedText& source, TextSpan span);

}  // namespace ingot
