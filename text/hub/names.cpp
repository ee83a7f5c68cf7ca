// Follows huggingface_hub's rules for names, in ASCII.
#include "text/hub/names.h"

#include <algorithm>
#include <format>
#include <ranges>

namespace ingot::hub {
namespace {

bool is_word_character(char each) {
  return (each >= '0' && each <= '9') || (each >= 'a' && each <= 'z') ||
         (each >= 'A' && each <= 'Z') || each == '_';
}

bool is_name_character(char each) { return is_word_character(each) || each == '-' || each == '.'; }

bool is_name_part(std::string_view part) {
  constexpr size_t kLongest = 96;
  return !part.empty() && part.size() <= kLongest && is_word_character(part.front()) &&
         is_word_character(part.back()) && std::ranges::all_of(part, is_name_character);
}

bool is_hexadecimal(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

bool is_repository_name(std::string_view text) {
  constexpr size_t kNone = std::string_view::npos;
  if (text.find("--") != kNone || text.find("..") != kNone || text.ends_with(".git")) return false;
  const size_t slash = text.find('/');
  if (slash == kNone) return is_name_part(text);
  return is_name_part(text.substr(0, slash)) && is_name_part(text.substr(slash + 1));
}

bool is_inner_path(std::string_view text) {
  const auto is_forbidden = [](unsigned char each) { return each < ' ' || each == '\\'; };
  if (text.empty() || std::ranges::any_of(text, is_forbidden)) return false;
  return std::ranges::none_of(std::views::split(text, '/'), [](const auto& range) {
    const std::string_view part(range.begin(), range.end());
    return part.empty() || part == "." || part == "..";
  });
}

bool is_git_hash(std::string_view text) { return text.size() == 40 && is_hexadecimal(text); }
bool is_sha256(std::string_view text) { return text.size() == 64 && is_hexadecimal(text); }

std::string url_escaped(std::string_view text, bool keep_slashes) {
  std::string escaped;
  for (const char each : text) {
    if (is_name_character(each) || (each == '/' && keep_slashes)) {
      escaped += each;
    } else {
      escaped += std::format("%{:02X}", static_cast<unsigned char>(each));
    }
  }
  return escaped;
}

std::string lowercase(std::string_view ascii) {
  std::string lower(ascii);
  for (char& each : lower) {
    if (each >= 'A' && each <= 'Z') each += 'a' - 'A';
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

}  // namespace ingot::hub
