// The tokens that are found in a text as they stand, before it is split into words.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/trie.h"
#include "text/tokenizer/vocabulary.h"

namespace ingot {

struct AddedToken {
  std::string content;
  int32_t id;
  bool single_word, strip_left, strip_right;
};

class AddedTokenFinder {
 public:
  struct Match {
    int32_t id;
    TextSpan span;  // With the whitespace that the token takes.
  };

  explicit AddedTokenFinder(std::vector<AddedToken> tokens = {});
  // The leftmost matches, and of those the longest.
  std::vector<Match> find_all(std::string_view text) const;

 private:
  bool touches_word(std::string_view text, TextSpan span) const;

  std::vector<AddedToken> tokens_;
  Trie trie_;
  std::array<bool, 256> starts_token_{};
  std::optional<Pattern> word_character_;
};

struct AddedTokens {
  AddedTokens() = default;
  AddedTokens(const Setting* section, const Vocabulary& model, const Normalizer& normalizer);

  bool is_special(int32_t id) const {
    return static_cast<size_t>(id) < special.size() && special[id];
  }

  Vocabulary vocabulary;
  std::vector<bool> special;  // By id.
  AddedTokenFinder in_original, in_normalized;
};

}  // namespace ingot
