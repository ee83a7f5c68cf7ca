// Rewrites the constructs that Oniguruma and PCRE2 read differently, and copies the rest.
#include "text/tokenizer/regex_dialect.h"

#include <vector>

#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

class Translator {
 public:
  Translator(std::string_view regex, bool (*is_script)(std::string_view))
      : rest_(regex), is_script_(is_script) {}

  std::string run() {
    while (!rest_.empty()) {
      if (class_depth_ > 0) {
        class_member();
      } else if (!interval()) {
        element();
      }
    }
    return out_;
  }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view take_character() {
    return take(rest_.empty() ? 0 : character_at(rest_, 0).size);
  }
  // Takes "{...}", or nothing if the text does not go on so.
  std::string_view take_braces() { return take(rest_.starts_with('{') ? rest_.find('}') + 1 : 0); }

  void element() {
    const std::string_view symbol = take_character();
    if (symbol == ")" && !groups_.empty()) {
      atom_ = groups_.back();
      groups_.pop_back();
    } else if (symbol != "*" && symbol != "+" && symbol != "?") {
      atom_ = out_.size();
    }
    if (symbol == "\\") return escape();
    out_ += symbol;
    if (symbol == "[") open_class();
    if (symbol == "(") open_group();
  }

  void open_group() {
    groups_.push_back(atom_);
    if (!rest_.starts_with('?')) return;
    // Oniguruma's option m lets a dot match a line break.
    for (const char option : take(rest_.find_first_not_of("imx-", 1))) {
      out_ += option == 'm' ? 's' : option;
    }
  }

  // "{n,m}+" repeats the interval, and "{n}?" makes it optional.
  bool interval() {
    if (!rest_.starts_with('{')) return false;
    const size_t close = rest_.find_first_not_of("0123456789,", 1);
    if (close == std::string_view::npos || close == 1 || rest_[close] != '}') return false;
    const std::string_view bounds = take(close + 1);
    out_ += bounds;
    const bool exact = bounds.find(',') == std::string_view::npos;
    if (rest_.starts_with('+') || (exact && rest_.starts_with('?'))) {
      out_.insert(atom_, "(?:");
      out_ += ')';
    }
    return true;
  }

  void open_class() {
    ++class_depth_;
    if (rest_.starts_with('^')) out_ += take(1);
    if (rest_.starts_with(']')) out_.append("\\").append(take(1));
  }

  void class_member() {
    const std::string_view symbol = take_character();
    if (symbol == "\\") return escape();
    // Doubled, these are set operators to PCRE2 alone.
    if (symbol == "|" || symbol == "~") out_ += '\\';
    out_ += symbol;
    if (symbol == "[") open_class();
    if (symbol == "]") --class_depth_;
  }

  void add_set(std::string_view members, bool negated) {
    out_.append(negated ? "[^" : "[").append(members).append("]");
  }

  void escape() {
    const std::string_view symbol = take_character();
    if (symbol == "s" || symbol == "S") {
      // PCRE2's own \s includes U+180E.
      out_ += symbol == "s" ? R"(\p{White_Space})" : R"(\P{White_Space})";
    } else if (symbol == "w" || symbol == "W") {
      // Outside brackets, Oniguruma takes Latin-1's superscripts and fractions for letters too.
      const char* extra = class_depth_ > 0 ? "" : R"(\xB2\xB3\xB9\xBC-\xBE)";
      add_set(std::string(kWordMembers) + extra, symbol == "W");
    } else if (symbol == "h" || symbol == "H") {
      add_set("0-9A-Fa-f", symbol == "H");
    } else if ((symbol == "b" || symbol == "B") && class_depth_ == 0) {
      out_ += translate_regex(symbol == "b" ? R"((?:(?<=\w)(?!\w)|(?<!\w)(?=\w)))"
                                            : R"((?:(?<=\w)(?=\w)|(?<!\w)(?!\w)))",
                              is_script_);
    } else if (symbol == "v") {
      out_ += R"(\x0B)";
    } else if (symbol == "u") {
      out_.append(R"(\x{)").append(take(4)).append("}");
    } else {
      out_.append("\\").append(symbol);
      if (symbol == "p" || symbol == "P") property(take_braces());
      if (symbol == "x") out_ += rest_.starts_with('{') ? take_braces() : take_hex_digits();
    }
  }

  std::string_view take_hex_digits() {
    const std::string_view two = rest_.substr(0, 2);
    return take(two.substr(0, two.find_first_not_of("0123456789ABCDEFabcdef")).size());
  }

  // To PCRE2 a script's bare name also covers the characters that it shares with others.
  void property(std::string_view braces) {
    if (braces.empty()) return;
    const size_t start = braces.starts_with("{^") ? 2 : 1;
    out_ += braces.substr(0, start);
    if (is_script_(braces.substr(start, braces.size() - start - 1))) out_ += "sc:";
    out_ += braces.substr(start);
  }

  std::string_view rest_;
  bool (*is_script_)(std::string_view);
  std::string out_;
  size_t atom_ = 0;  // Where in `out_` the last thing that can be repeated starts.
  std::vector<size_t> groups_;
  int class_depth_ = 0;
};

}  // namespace

std::string translate_regex(std::string_view regex, bool (*is_script)(std::string_view name)) {
  return Translator(regex, is_script).run();
}

}  // namespace ingot
