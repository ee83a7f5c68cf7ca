// Copying and editing text together with its origins.
#include "text/tokenizer/aligned_text.h"

#include <algorithm>

#include "runtime/error.h"
#include "text/tokenizer/byte_alphabet.h"
#include "text/tokenizer/utf8.h"

namespace ingot {

void check_text_size(size_t size) {
  if (size > kMaxTextSize) fail("the text is over the limit of {} bytes", kMaxTextSize);
}

void check_growth(size_t size, size_t limit) {
  check_text_size(size);
  if (size > limit) fail("the tokenizer lengthens a text over the limit of {} times", kMaxGrowth);
}

AlignedText AlignedText::from_original(std::string_view text, bool with_origins) {
  AlignedText result{std::string(text), {}, std::min(grown_size(text.size()), kMaxTextSize)};
  if (!with_origins) return result;
  result.origins.reserve(text.size());
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = begin + character_at(text, begin).size;
    for (size_t i = begin; i < end; ++i) result.origins.push_back({begin, end});
    begin = end;
  }
  return result;
}

AlignedText AlignedText::slice(TextSpan span) const {
  AlignedText result;
  result.append(*this, span);
  // Its share, so that the parts together grow no more than the whole could.
  result.size_limit =
      size_limit * result.bytes.size() / std::max<size_t>(bytes.size(), 1) + kMaxGrowth;
  return result;
}

void AlignedText::append(const AlignedText& source, TextSpan span) {
  size_limit = source.size_limit;
  bytes += source.view(span);
  if (source.origins.empty()) return;
  origins.insert(origins.end(), source.origins.data() + span.begin,
                 source.origins.data() + span.end);
}

void AlignedText::append(std::string_view text, const AlignedText& source, size_t like) {
  check_growth(bytes.size() + text.size(), size_limit = source.size_limit);
  bytes += text;
  if (!source.origins.empty()) origins.resize(bytes.size(), source.origins[like]);
}

void TextEditor::remove(TextSpan span) {
  if (!changed_) {
    edited_.bytes.reserve(text_.bytes.size());
    edited_.origins.reserve(text_.origins.size());
    changed_ = true;
  }
  edited_.append(text_, {position_, span.begin});
  position_ = span.end;
}

void TextEditor::replace(TextSpan span, std::string_view bytes) {
  remove(span);
  insert(bytes, span.end == 0 ? 0 : span.end - 1);
}

void TextEditor::finish() {
  if (!changed_) return;
  edited_.append(text_, {position_, text_.bytes.size()});
  text_ = std::move(edited_);
}

void append_byte_characters(AlignedText& target, const AlignedText& source, TextSpan span) {
  for (size_t i = span.begin; i < span.end; ++i) {
    const char32_t code = kCharacterOfByte[static_cast<uint8_t>(source.bytes[i])];
    if (code < 0x80) {
      target.bytes += static_cast<char>(code);
    } else {
      target.bytes += static_cast<char>(0xC0 | code >> 6);
      target.bytes += static_cast<char>(0x80 | (code & 0x3F));
    }
    if (source.origins.empty()) continue;
    while (target.origins.size() < target.bytes.size()) target.origins.push_back(source.origins[i]);
  }
  check_growth(target.bytes.size(), target.size_limit = source.size_limit);
}

}  // namespace ingot
