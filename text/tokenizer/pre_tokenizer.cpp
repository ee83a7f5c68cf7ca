// Reads and implements the pre-tokenizers.
#include "text/tokenizer/pre_tokenizer.h"

#include "text/tokenizer/characters.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

using Step = PreTokenizer::Step;

// What becomes of a delimiter.
enum class Behavior { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Behavior read_behavior(const Setting& setting) {
  const std::string& name = setting.text();
  if (name == "Removed") return Behavior::removed;
  if (name == "Isolated") return Behavior::isolated;
  if (name == "MergedWithPrevious") return Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Behavior::merged_with_next;
  if (name == "Contiguous") return Behavior::contiguous;
  setting.refuse();
}

bool joins_previous(Behavior behavior, bool previous_is_delimiter, bool is_delimiter) {
  switch (behavior) {
    case Behavior::merged_with_previous:
      return is_delimiter && !previous_is_delimiter;
    case Behavior::merged_with_next:
      return previous_is_delimiter && !is_delimiter;
    case Behavior::contiguous:
      return previous_is_delimiter == is_delimiter;
    default:
      return false;
  }
}

// An empty list with room for the words of ordinary text.
std::vector<TextSpan> reserve_spans(const Words& words) {
  std::vector<TextSpan> spans;
  spans.reserve(words.text.bytes.size() / 4 + 4);
  return spans;
}

// `find(word, matches)` lists the delimiters, or with `invert` what lies between them.
template <class Find>
Step split_with(Find find, Behavior behavior, bool invert = false) {
  return [find = std::move(find), behavior, invert](Words& words) {
    std::vector<TextSpan> spans = reserve_spans(words), matches = reserve_spans(words);
    for (const TextSpan word : words.spans) {
      TextSpan current{word.begin, word.begin};
      bool after_delimiter = false;
      const auto add_until = [&](size_t end, bool is_delimiter) {
        if (!joins_previous(behavior, after_delimiter, is_delimiter)) {
          if (current.begin < current.end) spans.push_back(current);
          current.begin = is_delimiter && behavior == Behavior::removed ? end : current.end;
        }
        current.end = end;
        after_delimiter = is_delimiter;
      };
      find(words.text.view(word), matches);
      for (const TextSpan match : matches) {
        if (current.end < word.begin + match.begin) add_until(word.begin + match.begin, invert);
        add_until(word.begin + match.end, !invert);
      }
      if (current.end < word.end) add_until(word.end, invert);
      if (current.begin < current.end) spans.push_back(current);
    }
    words.spans = std::move(spans);
  };
}

Step split_at(const Pattern& pattern, Behavior behavior, bool invert = false) {
  const auto find = [pattern](std::string_view word, std::vector<TextSpan>& matches) {
    pattern.find_all(word, matches);
  };
  return split_with(find, behavior, invert);
}

Step split_at(bool (*is_delimiter)(char32_t), Behavior behavior) {
  const auto find = [is_delimiter](std::string_view word, std::vector<TextSpan>& matches) {
    matches.clear();
    for (size_t position = 0; position < word.size();) {
      const auto [code, size] = character_at(word, position);
      if (is_delimiter(code)) matches.push_back({position, position + size});
      position += size;
    }
  };
  return split_with(find, behavior);
}

// The commonest split, in one pass.
template <bool isolate_punctuation>
void split_at_whitespace(Words& words) {
  const std::string_view bytes = words.text.bytes;
  std::vector<TextSpan> spans = reserve_spans(words);
  for (auto [begin, end] : words.spans) {
    for (size_t position = begin; position < end;) {
      const auto [code, size] = character_at(bytes, position);
      const bool isolated = isolate_punctuation && is_punctuation(code);
      if (isolated || is_whitespace(code)) {
        if (begin < position) spans.push_back({begin, position});
        if (isolated) spans.push_back({position, position + size});
        begin = position + size;
      }
      position += size;
    }
    if (begin < end) spans.push_back({begin, end});
  }
  words.spans = std::move(spans);
}

// `write(target, source, word)` appends each word's new spelling.
template <class Write>
Step respell(Write write) {
  return [write = std::move(write)](Words& words) {
    AlignedText target;
    target.bytes.reserve(2 * words.text.bytes.size());
    target.origins.reserve(2 * words.text.origins.size());
    for (TextSpan& word : words.spans) {
      const size_t begin = target.bytes.size();
      write(target, words.text, word);
      word = {begin, target.bytes.size()};
    }
    words.text = std::move(target);
  };
}

void write_after_space(AlignedText& target, const AlignedText& source, TextSpan word) {
  if (source.bytes[word.begin] != ' ') target.append(" ", source, word.begin);
  target.append(source, word);
}

Step mark_spaces(const Metaspace& metaspace) {
  return respell([metaspace](AlignedText& target, const AlignedText& source, TextSpan word) {
    const std::string& mark = metaspace.replacement;
    const bool wants_mark =
        metaspace.prepend == Metaspace::Prepend::always ||
        (metaspace.prepend == Metaspace::Prepend::first && source.origin(word).begin == 0);
    if (wants_mark && source.bytes[word.begin] != ' ' && !source.view(word).starts_with(mark)) {
      target.append(mark, source, word.begin);
    }
    for (size_t found = 0; (found = source.view(word).find(' ')) != std::string_view::npos;) {
      const size_t space = word.begin + found;
      target.append(source, {word.begin, space});
      target.append(mark, source, space);
      word.begin = space + 1;
    }
    target.append(source, word);
  });
}

// The split that the ByteLevel component implies.
constexpr std::string_view kByteLevelWords =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

}  // namespace

Metaspace::Metaspace(const Setting& component) : replacement(component["replacement"].character()) {
  const std::string scheme = component.text_or("prepend_scheme", "always");
  if (scheme == "never" || !component.flag_or("add_prefix_space", true)) {
    prepend = Prepend::never;
  } else if (scheme == "first") {
    prepend = Prepend::first;
  } else if (scheme != "always") {
    component["prepend_scheme"].refuse();
  }
}

PreTokenizer::PreTokenizer(const Setting* section) {
  for (const Setting* component : flatten_sequence(section, "pretokenizers")) add(*component);
}

void PreTokenizer::add(const Setting& component) {
  const std::string& type = component["type"].text();
  if (type == "BertPreTokenizer") {
    steps_.emplace_back(split_at_whitespace<true>);
  } else if (type == "WhitespaceSplit") {
    steps_.emplace_back(split_at_whitespace<false>);
  } else if (type == "Whitespace") {
    const std::string word = word_class_members();
    steps_.push_back(
        split_at(Pattern::regex("[" + word + "]+|[^\\s" + word + "]+"), Behavior::removed, true));
  } else if (type == "ByteLevel") {
    if (component["add_prefix_space"].flag()) steps_.push_back(respell(write_after_space));
    if (component.flag_or("use_regex", true)) {
      steps_.push_back(split_at(Pattern::regex(kByteLevelWords), Behavior::isolated));
    }
    steps_.push_back(respell(append_byte_characters));
  } else if (type == "Metaspace") {
    const Metaspace metaspace(component);
    needs_origins_ |= metaspace.prepend == Metaspace::Prepend::first;
    steps_.push_back(mark_spaces(metaspace));
    if (component.flag_or("split", true)) {
      steps_.push_back(
          split_at(Pattern::literal(metaspace.replacement), Behavior::merged_with_next));
    }
  } else if (type == "Split") {
    steps_.push_back(split_at(Pattern::from_setting(component["pattern"]),
                              read_behavior(component["behavior"]), component["invert"].flag()));
  } else if (type == "Digits") {
    const bool individual = component["individual_digits"].flag();
    steps_.push_back(split_at(is_number, individual ? Behavior::isolated : Behavior::contiguous));
  } else if (type == "Punctuation") {
    const Setting* behavior = component.find("behavior");
    steps_.push_back(
        split_at(is_punctuation, behavior ? read_behavior(*behavior) : Behavior::isolated));
  } else if (type == "CharDelimiterSplit") {
    steps_.push_back(
        split_at(Pattern::literal(component["delimiter"].character()), Behavior::removed));
  } else {
    component["type"].refuse();
  }
}

Words PreTokenizer::split(AlignedText text) const {
  const TextSpan whole{0, text.bytes.size()};
  Words words{std::move(text), {whole}};
  for (const Step& step : steps_) step(words);
  return words;
}

}  // namespace ingot
