// Searches for strings, and for regular expressions with PCRE2's JIT.
#include "text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "runtime/error.h"
#include "text/tokenizer/regex_dialect.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

constexpr size_t kMaxRegexSize = 1 << 16;

using Code = std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)>;
using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string describe(int error) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

Code compile(std::string_view regex, int& error) {
  constexpr uint32_t kOptions =
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_ALT_EXTENDED_CLASS | PCRE2_NEVER_BACKSLASH_C;
  PCRE2_SIZE offset = 0;
  return {pcre2_compile(units(regex), regex.size(), kOptions, &error, &offset, nullptr),
          pcre2_code_free};
}

bool is_script(std::string_view name) {
  int error = 0;
  return compile("\\p{sc:" + std::string(name) + "}", error) != nullptr;
}

}  // namespace

struct Pattern::Regex {
  std::string source;
  Code code;

  void find_all(std::string_view text, std::vector<TextSpan>& matches) const {
    thread_local const MatchData data(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    if (!data) throw std::bad_alloc();
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
    for (size_t position = 0;;) {
      const auto search = [&](uint32_t options) {
        return pcre2_match(code.get(), units(text), text.size(), position,
                           options | PCRE2_NO_UTF_CHECK, data.get(), nullptr);
      };
      int result = search(0);
      // A long run of a repeated group outgrows the JIT's stack; the interpreter uses the heap.
      if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = search(PCRE2_NO_JIT);
      if (result == PCRE2_ERROR_NOMATCH) return;
      if (result < 0) fail("regular expression \"{}\": {}", source, describe(result));

      const TextSpan match{bounds[0], bounds[1]};
      const bool empty = match.begin == match.end;
      if (!empty || matches.empty() || matches.back().end != match.end) matches.push_back(match);
      if (match.end == text.size()) return;
      position = match.end + (empty ? character_at(text, match.end).size : 0);
    }
  }
};

Pattern Pattern::literal(std::string_view text) {
  if (text.empty()) return regex("");
  Pattern pattern;
  pattern.literal_ = text;
  return pattern;
}

Pattern Pattern::regex(std::string_view oniguruma) {
  if (oniguruma.size() > kMaxRegexSize) {
    fail("a regular expression has {} bytes; the limit is {}", oniguruma.size(), kMaxRegexSize);
  }
  int error = 0;
  Code code = compile(translate_regex(oniguruma, is_script), error);
  if (!code) fail("regular expression \"{}\": {}", oniguruma, describe(error));
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // If this fails, PCRE2 interprets.
  Pattern pattern;
  pattern.regex_ = std::make_shared<Regex>(Regex{std::string(oniguruma), std::move(code)});
  return pattern;
}

Pattern Pattern::from_setting(const Setting& setting) {
  const Setting* expression = setting.find("Regex");
  return expression ? regex(expression->text()) : literal(setting["String"].text());
}

void Pattern::find_all(std::string_view text, std::vector<TextSpan>& matches) const {
  matches.clear();
  if (text.empty()) return;
  if (regex_) return regex_->find_all(text, matches);
  for (size_t at = 0; (at = text.find(literal_, at)) != std::string_view::npos;
       at += literal_.size()) {
    matches.push_back({at, at + literal_.size()});
  }
}

std::string Pattern::replace_all(std::string_view text, std::string_view replacement) const {
  std::vector<TextSpan> matches;
  find_all(text, matches);
  std::string result;
  size_t position = 0;
  for (const TextSpan match : matches) {
    result.append(text.substr(position, match.begin - position)).append(replacement);
    position = match.end;
  }
  result += text.substr(position);
  return result;
}

bool Pattern::is_one_character() const { return count_characters(literal_) == 1; }

std::string word_class_members() { return std::string(kWordMembers) + R"(\p{Join_Control})"; }

}  // namespace ingot
