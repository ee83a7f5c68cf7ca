// Reads the normalizers, and implements those that look at one character or pattern at a time.
#include "text/tokenizer/normalizer.h"

#include <utf8proc.h>

#include <optional>

#include "text/tokenizer/characters.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

using Replacement = std::optional<std::string>;

// Replaces the characters for which `replacement(code)` gives a text. Printable ASCII is kept.
template <class Replace>
void replace_characters(AlignedText& text, const Replace& replacement) {
  const std::string_view bytes = text.bytes;
  TextEditor editor(text);
  for (size_t position = 0; position < bytes.size();) {
    const auto [code, size] = character_at(bytes, position);
    if (code < ' ' || code > '~') {
      if (const Replacement found = replacement(code))
        editor.replace({position, position + size}, *found);
    }
    position += size;
  }
  editor.finish();
}

bool is_all_ascii(const AlignedText& text) {
  return skip_ascii(text.bytes, 0) == text.bytes.size();
}

template <bool (*is_mark)(char32_t)>
void remove_marks(AlignedText& text) {
  if (is_all_ascii(text)) return;
  replace_characters(text, [](char32_t code) { return is_mark(code) ? "" : Replacement(); });
}

Normalizer::Step clean_and_space_ideographs(bool clean, bool space_ideographs) {
  return [=](AlignedText& text) {
    replace_characters(text, [&](char32_t code) -> Replacement {
      if (space_ideographs && is_ideograph(code)) return ' ' + to_utf8(code) + ' ';
      if (!clean) return {};
      if (code == '\t' || code == '\n' || code == '\r') return " ";
      if (code == 0xFFFD || is_control(code)) return "";
      return is_whitespace(code) ? " " : Replacement();
    });
  };
}

void clean_as_nmt(AlignedText& text) {
  replace_characters(text, [](char32_t code) -> Replacement {
    constexpr std::u32string_view kSpaces =
        U"\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD";
    if (kSpaces.find(code) != std::u32string_view::npos) return " ";
    const bool removed = (code > 0 && code < ' ') || code == 0x7F || code == 0x8F || code == 0x9F;
    return removed ? "" : Replacement();
  });
}

Normalizer::Step normal_form(NormalForm form) {
  return [=](AlignedText& text) { apply_normal_form(text, form); };
}

Normalizer::Step strip(bool left, bool right) {
  return [=](AlignedText& text) {
    const size_t size = text.bytes.size();
    const size_t end = right ? skip_whitespace_backwards(text.bytes, size) : size;
    const size_t begin = left ? skip_whitespace(text.view({0, end}), 0) : 0;
    if (end - begin < size) text = text.slice({begin, end});
  };
}

Normalizer::Step replace(const Pattern& pattern, const std::string& content) {
  return [=](AlignedText& text) {
    std::vector<TextSpan> matches;
    pattern.find_all(text.bytes, matches);
    TextEditor editor(text);
    for (const TextSpan match : matches) editor.replace(match, content);
    editor.finish();
  };
}

Normalizer::Step prepend(const std::string& prefix) {
  return [=](AlignedText& text) {
    TextEditor editor(text);
    editor.replace({0, 0}, prefix);
    editor.finish();
  };
}

void spell_bytes(AlignedText& text) {
  AlignedText spelled;
  append_byte_characters(spelled, text, {0, text.bytes.size()});
  text = std::move(spelled);
}

}  // namespace

void lowercase(AlignedText& text) {
  for (char& byte : text.bytes) byte = static_cast<char>(byte | (byte >= 'A' && byte <= 'Z') << 5);
  if (is_all_ascii(text)) return;
  replace_characters(text, [](char32_t code) -> Replacement {
    if (code == 0x130) return "i\xCC\x87";  // The only one whose lower case is two characters.
    const auto lower = static_cast<char32_t>(utf8proc_tolower(static_cast<int32_t>(code)));
    return lower == code ? Replacement() : to_utf8(lower);
  });
}

Normalizer::Normalizer(const Setting* section) {
  for (const Setting* component : flatten_sequence(section, "normalizers")) add(*component);
}

void Normalizer::add(const Setting& component) {
  const std::string& type = component["type"].text();
  if (type == "BertNormalizer") {
    const bool lower = component["lowercase"].flag();
    steps_.push_back(clean_and_space_ideographs(component["clean_text"].flag(),
                                                component["handle_chinese_chars"].flag()));
    if (component.flag_or("strip_accents", lower)) {
      steps_.push_back(normal_form({.composed = false, .compatible = false}));
      steps_.emplace_back(remove_marks<is_nonspacing_mark>);
    }
    if (lower) steps_.emplace_back(lowercase);
  } else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    steps_.push_back(normal_form({.composed = type.back() == 'C', .compatible = type[2] == 'K'}));
  } else if (type == "Lowercase") {
    has_lowercase_ = true;
    steps_.emplace_back(lowercase);
  } else if (type == "StripAccents") {
    steps_.emplace_back(remove_marks<is_combining_mark>);
  } else if (type == "Strip") {
    steps_.push_back(strip(component["strip_left"].flag(), component["strip_right"].flag()));
  } else if (type == "Replace") {
    steps_.push_back(
        replace(Pattern::from_setting(component["pattern"]), component["content"].text()));
  } else if (type == "Prepend") {
    steps_.push_back(prepend(component["prepend"].text()));
  } else if (type == "Precompiled") {
    steps_.push_back(make_precompiled_normalizer(component["precompiled_charsmap"].text()));
  } else if (type == "Nmt") {
    steps_.emplace_back(clean_as_nmt);
  } else if (type == "ByteLevel") {
    steps_.emplace_back(spell_bytes);
  } else {
    component["type"].refuse();
  }
}

void Normalizer::apply(AlignedText& text) const {
  for (const Step& step : steps_) {
    if (!text.bytes.empty()) step(text);
  }
}

}  // namespace ingot
