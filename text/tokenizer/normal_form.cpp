// Unicode's four normal forms, keeping track of where each character came from.
#include <utf8proc.h>

#include <algorithm>

#include "text/tokenizer/characters.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

struct Part {
  int32_t code;
  int combining_class;  // 0 for a starter.
  int sources;          // How many characters of the input it accounts for.
};

void decompose(char32_t code, bool compatible, std::vector<Part>& parts) {
  if (is_too_new_to_normalize(code)) return parts.push_back({static_cast<int32_t>(code), 0, 1});
  int32_t codes[32];  // The longest decomposition has 18.
  const auto options = static_cast<utf8proc_option_t>(
      compatible ? UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT : UTF8PROC_DECOMPOSE);
  const ptrdiff_t count = utf8proc_decompose_char(static_cast<int32_t>(code), codes,
                                                  std::ssize(codes), options, nullptr);
  for (ptrdiff_t i = 0; i < count; ++i) {
    parts.push_back({codes[i], utf8proc_get_property(codes[i])->combining_class, i == 0});
  }
}

void order_marks(std::vector<Part>& parts) {
  for (auto run = parts.begin(); run != parts.end();) {
    const auto end = std::ranges::find(run + 1, parts.end(), 0, &Part::combining_class);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, &Part::combining_class);
    run = end;
  }
}

// The character that two compose to, or 0.
int32_t composite(int32_t first, int32_t second) {
  // utf8proc takes U+11A7, a vowel, for a syllable's empty final consonant.
  if (second == 0x11A7) return 0;
  int32_t codes[] = {first, second};
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (utf8proc_normalize_utf32(codes, 2, kOptions) != 1) return 0;
  return is_too_new_to_normalize(codes[0]) ? 0 : codes[0];
}

void compose(std::vector<Part>& parts) {
  Part* starter = nullptr;
  size_t kept = 0;
  for (const Part part : parts) {
    const bool reaches_starter =
        starter &&
        (starter == &parts[kept - 1] || parts[kept - 1].combining_class < part.combining_class);
    if (const int32_t code = reaches_starter ? composite(starter->code, part.code) : 0) {
      starter->code = code;
      starter->sources += part.sources;
      continue;
    }
    if (part.combining_class == 0) starter = &parts[kept];
    parts[kept++] = part;
  }
  parts.resize(kept);
}

}  // namespace

void apply_normal_form(AlignedText& text, NormalForm form) {
  const std::string_view bytes = text.bytes;
  TextEditor editor(text);
  std::vector<Part> parts;
  // ASCII never changes and never joins what is before it, so each run between stands alone.
  for (size_t begin = 0, end = 0; (begin = skip_ascii(bytes, end)) < bytes.size();) {
    if (begin > 0) --begin;  // The letter that the run's marks may belong to.
    parts.clear();
    end = begin;
    do {
      const auto [code, size] = character_at(bytes, end);
      decompose(code, form.compatible, parts);
      end += size;
    } while (end < bytes.size() && !is_ascii(bytes[end]));
    order_marks(parts);
    if (form.composed) compose(parts);

    editor.remove({begin, end});
    size_t next = begin;
    for (const Part& part : parts) {
      editor.insert(to_utf8(part.code), part.sources > 0 || next == 0 ? next : next - 1);
      for (int i = 0; i < part.sources; ++i) next += character_at(bytes, next).size;
    }
  }
  editor.finish();
}

}  // namespace ingot
