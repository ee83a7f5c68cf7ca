// One pass over the tokens, and one over the text to count its characters.
#include "text/entities.h"

#include <algorithm>

#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

std::string_view tag_of(std::string_view label) {
  return label.starts_with("B-") || label.starts_with("I-") ? label.substr(2) : label;
}

// Counts from the last position that it was asked for, since the next is near.
class CharacterCounter {
 public:
  explicit CharacterCounter(std::string_view text) : text_(text) {}

  size_t before(size_t byte) {
    const size_t low = std::min(byte, byte_), high = std::max(byte, byte_);
    const size_t between = count_characters(text_.substr(low, high - low));
    characters_ = byte > byte_ ? characters_ + between : characters_ - between;
    byte_ = byte;
    return characters_;
  }

 private:
  std::string_view text_;
  size_t byte_ = 0, characters_ = 0;
};

}  // namespace

std::vector<Entity> group_entities(std::span<const LabelledToken> tokens, std::string_view text) {
  std::vector<Entity> entities;
  CharacterCounter counter(text);
  while (!tokens.empty()) {
    const std::string_view first = tokens[0].label;
    size_t count = 1;
    double total = tokens[0].probability;
    while (count < tokens.size() && !tokens[count].label.starts_with("B-") &&
           tag_of(tokens[count].label) == tag_of(first)) {
      total += tokens[count++].probability;
    }
    // The name drops any prefix, "S-" and "E-" too, though only "B-" and "I-" steer the grouping.
    const std::string_view name = first.substr(first.find('-') + 1);
    if (name != "O") {
      const size_t begin = tokens[0].bytes.begin;
      const size_t end = std::max(begin, tokens[count - 1].bytes.end);
      entities.push_back({name,
                          {begin, end},
                          {counter.before(begin), counter.before(end)},
                          static_cast<float>(total / static_cast<double>(count))});
    }
    tokens = tokens.subspan(count);
  }
  return entities;
}

}  // namespace ingot
