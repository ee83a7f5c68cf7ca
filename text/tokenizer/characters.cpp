// The classes of characters: utf8proc's, taken back to older versions of Unicode.
#include "text/tokenizer/characters.h"

#include <utf8proc.h>

#include <algorithm>
#include <span>

#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

struct CodeRange {
  char32_t first, last;
};

// Both tables follow Unicode 17's Age property, and each range runs on over characters of other
// kinds. A test compares every code point with `tokenizers`.

// The punctuation, nonspacing marks and format characters added after Unicode 8.
constexpr CodeRange kAfterUnicode8[] = {
    {0x61D, 0x61D},     {0x7FD, 0x7FD},     {0x890, 0x8E2},     {0x9FD, 0x9FE},
    {0xA76, 0xA76},     {0xAFA, 0xAFF},     {0xB55, 0xB55},     {0xC04, 0xC3C},
    {0xC77, 0xC77},     {0xC84, 0xC84},     {0xD00, 0xD00},     {0xD3B, 0xD3C},
    {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},     {0x180F, 0x180F},
    {0x1ABF, 0x1AEB},   {0x1B4E, 0x1B4F},   {0x1B7D, 0x1B7F},   {0x1DF6, 0x1DFB},
    {0x2E43, 0x2E5D},   {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},
    {0x10D24, 0x10F89}, {0x11070, 0x11074}, {0x110C2, 0x110CD}, {0x111CF, 0x111CF},
    {0x1123E, 0x11241}, {0x1133B, 0x1133B}, {0x113BB, 0x1145E}, {0x11660, 0x1166C},
    {0x116B9, 0x116B9}, {0x1182F, 0x11FFF}, {0x12FF1, 0x1612F}, {0x16D6D, 0x16F4F},
    {0x16FE2, 0x16FE4}, {0x1CF00, 0x1CF46}, {0x1E000, 0x1E6F5}, {0x1E944, 0x1E95F}};

// The marks and decomposable characters added after Unicode 9.
constexpr CodeRange kAfterUnicode9[] = {
    {0x7FD, 0x7FD},     {0x897, 0x8D3},     {0x9FE, 0x9FE},     {0xAFA, 0xAFF},
    {0xB55, 0xB55},     {0xC04, 0xC3C},     {0xCF3, 0xD00},     {0xD3B, 0xD3C},
    {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},     {0x1715, 0x1715},
    {0x180F, 0x180F},   {0x1ABF, 0x1AEB},   {0x1CF7, 0x1CF7},   {0x1DF6, 0x1DFA},
    {0x32FF, 0x32FF},   {0xA7F1, 0xA7F4},   {0xA82C, 0xA82C},   {0xA8FF, 0xA8FF},
    {0xAB69, 0xAB69},   {0x105C9, 0x107BA}, {0x10D24, 0x10F85}, {0x11070, 0x11074},
    {0x110C2, 0x110C2}, {0x11145, 0x11146}, {0x111CE, 0x111CF}, {0x11241, 0x11241},
    {0x1133B, 0x1133B}, {0x11383, 0x113E2}, {0x1145E, 0x1145E}, {0x1182C, 0x11B67},
    {0x11D31, 0x1612F}, {0x16D68, 0x16F4F}, {0x16F7F, 0x16F87}, {0x16FE4, 0x16FF1},
    {0x1CCD6, 0x1CF46}, {0x1E030, 0x1E6F5}, {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9}};

constexpr CodeRange kIdeographs[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                     {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                     {0x2F800, 0x2FA1F}};

bool contains(std::span<const CodeRange> ranges, char32_t code) {
  if (code < ranges.front().first) return false;
  const auto range = std::ranges::lower_bound(ranges, code, {}, &CodeRange::last);
  return range != ranges.end() && range->first <= code;
}

// The general category, before the changes made since Unicode 8.
utf8proc_category_t category(char32_t code) {
  switch (code) {
    case 0x166D:
    case 0x111C9:
      return UTF8PROC_CATEGORY_PO;
    case 0x1734:
    case 0x1171E:
      return UTF8PROC_CATEGORY_MN;
    case 0x1CF2:
    case 0x1CF3:
    case 0xA9BD:
      return UTF8PROC_CATEGORY_MC;
    default:
      return utf8proc_category(static_cast<int32_t>(code));
  }
}

bool in_categories(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t found = category(code);
  return found >= first && found <= last;
}

}  // namespace

bool is_wide_whitespace(char32_t code) {
  return code == 0x85 || in_categories(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_wide_punctuation(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) &&
         !contains(kAfterUnicode8, code);
}

bool is_number(char32_t code) {
  if (code < 0x80) return code - '0' < 10;
  return in_categories(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_control(char32_t code) {
  const utf8proc_category_t found = category(code);
  return found == UTF8PROC_CATEGORY_CC || found == UTF8PROC_CATEGORY_CO ||
         (found == UTF8PROC_CATEGORY_CF && !contains(kAfterUnicode8, code));
}

bool is_nonspacing_mark(char32_t code) {
  if (code == 0x1885 || code == 0x1886) return false;  // Letters until Unicode 9.
  return category(code) == UTF8PROC_CATEGORY_MN && !contains(kAfterUnicode8, code);
}

bool is_combining_mark(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) &&
         !contains(kAfterUnicode9, code);
}

bool is_ideograph(char32_t code) { return contains(kIdeographs, code); }

bool is_too_new_to_normalize(char32_t code) { return contains(kAfterUnicode9, code); }

size_t skip_whitespace(std::string_view text, size_t position) {
  while (position < text.size()) {
    const auto [code, size] = character_at(text, position);
    if (!is_whitespace(code)) break;
    position += size;
  }
  return position;
}

size_t skip_whitespace_backwards(std::string_view text, size_t position) {
  while (position > 0) {
    const size_t previous = previous_character(text, position);
    if (!is_whitespace(character_at(text, previous).code)) break;
    position = previous;
  }
  return position;
}

}  // namespace ingot
