// Searches for strings, and for regular expressions with PCRE2's JIT.
#include "text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>

#include "runtime/cancellation.h"
#include "runtime/error.h"
#include "text/tokenizer/aligned_text.h"
#include "text/tokenizer/regex_dialect.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

constexpr size_t kMaxRegexSize = 1 << 16;

using Code = std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)>;
using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;
using MatchContext = std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)>;

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string describe(int error) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

Code compile(std::string_view regex, int& error) {
  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_ALT_EXTENDED_CLASS |
                                PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT;
  PCRE2_SIZE offset = 0;
  return {pcre2_compile(units(regex), regex.size(), kOptions, &error, &offset, nullptr),
          pcre2_code_free};
}

bool is_script(std::string_view name) {
  int error = 0;
  return compile("\\p{sc:" + std::string(name) + "}", error) != nullptr;
}

// PCRE2 limits the steps from each starting place, and not their sum. So a search has few, and
// where those run out, more are drawn from one allowance for the whole text.
class Search {
 public:
  Search(const pcre2_code* code, std::string_view text)
      : code_(code), text_(text), steps_left_(kStepsPerText + kStepsPerByte * text.size()) {
    thread_local MatchData data(nullptr, pcre2_match_data_free);
    thread_local MatchContext context(nullptr, pcre2_match_context_free);
    if (!data) data.reset(pcre2_match_data_create(1, nullptr));
    if (!context) context.reset(pcre2_match_context_create(nullptr));
    if (!data || !context) throw std::bad_alloc();
    data_ = data.get();
    context_ = context.get();
    pcre2_set_heap_limit(context_, static_cast<uint32_t>(kHeapKiB + text.size() / 2));
  }

  const PCRE2_SIZE* bounds() const { return pcre2_get_ovector_pointer(data_); }

  // Gives what pcre2_match does.
  int from(size_t position) {
    int result = attempt(position, PCRE2_UNSET, kFreeSteps);
    if (result != PCRE2_ERROR_MATCHLIMIT) return result;
    for (;; position += character_at(text_, position).size) {
      result = only_at(position);
      if (result != PCRE2_ERROR_NOMATCH || position == text_.size()) return result;
    }
  }

 private:
  static constexpr size_t kFreeSteps = 1000, kStepsPerText = 10'000'000, kStepsPerByte = 100;
  static constexpr size_t kHeapKiB = 64 << 10;

  int only_at(size_t position) {
    for (size_t steps = kFreeSteps;; steps *= 2) {
      throw_if_cancelled();
      const int result = attempt(position, position, steps);
      if (result != PCRE2_ERROR_MATCHLIMIT || steps > steps_left_) return result;
      steps_left_ -= steps;
    }
  }

  int attempt(size_t first_start, size_t last_start, size_t steps) {
    pcre2_set_offset_limit(context_, last_start);
    pcre2_set_match_limit(context_, static_cast<uint32_t>(std::min<size_t>(steps, UINT32_MAX)));
    const auto match = [&](uint32_t options) {
      return pcre2_match(code_, units(text_), text_.size(), first_start,
                         options | PCRE2_NO_UTF_CHECK, data_, context_);
    };
    const int result = match(0);
    // A long run of a repeated group outgrows the JIT's stack; the interpreter uses the heap.
    return result == PCRE2_ERROR_JIT_STACKLIMIT ? match(PCRE2_NO_JIT) : result;
  }

  const pcre2_code* code_;
  std::string_view text_;
  size_t steps_left_;
  pcre2_match_data* data_;
  pcre2_match_context* context_;
};

}  // namespace

struct Pattern::Regex {
  std::string source;
  Code code;

  void find_all(std::string_view text, std::vector<TextSpan>& matches) const {
    Search search(code.get(), text);
    const PCRE2_SIZE* bounds = search.bounds();
    for (size_t position = 0;;) {
      const int result = search.from(position);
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
    check_growth(result.size() + replacement.size(), grown_size(text.size()));
    result.append(text.substr(position, match.begin - position)).append(replacement);
    position = match.end;
  }
  result += text.substr(position);
  return result;
}

bool Pattern::is_one_character() const { return count_characters(literal_) == 1; }

std::string word_class_members() { return std::string(kWordMembers) + R"(\p{Join_Control})"; }

}  // namespace ingot
