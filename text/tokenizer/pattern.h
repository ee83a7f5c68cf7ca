// A string or a regular expression to search for.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/setting.h"
#include "text/tokenizer/tokenizer.h"

namespace ingot {

class Pattern {
 public:
  static Pattern literal(std::string_view text);
  static Pattern regex(std::string_view oniguruma);
  // From {"String": ...} or {"Regex": ...}.
  static Pattern from_setting(const Setting& setting);

  // Overwrites `matches` with those in a valid UTF-8 text, from the left, without overlaps.
  void find_all(std::string_view text, std::vector<TextSpan>& matches) const;
  std::string replace_all(std::string_view text, std::string_view replacement) const;

  bool is_one_character() const;

 private:
  struct Regex;
  std::string literal_;
  std::shared_ptr<const Regex> regex_;
};

// The members of \w where `tokenizers` uses Rust's regex crate, as written inside brackets.
std::string word_class_members();

}  // namespace ingot
