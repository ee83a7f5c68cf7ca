// Reads the added tokens, and finds them in a text.
#include "text/tokenizer/added_tokens.h"

#include <algorithm>
#include <unordered_map>

#include "text/tokenizer/characters.h"
#include "text/tokenizer/utf8.h"

namespace ingot {

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::ranges::reverse(tokens_);  // Of two that read the same, the earlier wins.
  std::vector<std::string_view> keys;
  for (const AddedToken& token : tokens_) {
    keys.push_back(token.content);
    starts_token_[static_cast<uint8_t>(token.content[0])] = true;
    if (token.single_word && !word_character_)
      word_character_ = Pattern::regex("[" + word_class_members() + "]");
  }
  trie_ = Trie(keys);
}

bool AddedTokenFinder::touches_word(std::string_view text, TextSpan span) const {
  const auto is_word = [&](size_t position) {
    std::vector<TextSpan> matches;
    word_character_->find_all(text.substr(position, character_at(text, position).size), matches);
    return !matches.empty();
  };
  return (span.begin > 0 && is_word(previous_character(text, span.begin))) ||
         (span.end < text.size() && is_word(span.end));
}

std::vector<AddedTokenFinder::Match> AddedTokenFinder::find_all(std::string_view text) const {
  std::vector<Match> matches;
  if (tokens_.empty()) return matches;
  size_t taken = 0;  // The end of the last match.
  for (size_t position = 0; position < text.size();) {
    const AddedToken* token = nullptr;
    if (starts_token_[static_cast<uint8_t>(text[position])]) {
      trie_.for_each_prefix(text.substr(position),
                            [&](size_t, int32_t index) { token = &tokens_[index]; });
    }
    if (!token) {
      ++position;
      continue;
    }
    TextSpan span{position, position + token->content.size()};
    position = span.end;
    if (token->single_word && touches_word(text, span)) continue;
    // A token may start inside whitespace that the one before it took, and still counts.
    if (token->strip_left) {
      span.begin = span.begin <= taken
                       ? taken
                       : taken + skip_whitespace_backwards(text.substr(taken), span.begin - taken);
    }
    if (token->strip_right) span.end = skip_whitespace(text, std::max(span.end, taken));
    if (span.begin >= span.end) continue;
    matches.push_back({token->id, span});
    taken = span.end;
  }
  return matches;
}

AddedTokens::AddedTokens(const Setting* section, const Vocabulary& model,
                         const Normalizer& normalizer) {
  if (!section) return;
  StringList contents;
  std::vector<int32_t> ids;
  std::vector<AddedToken> original, normalized;
  std::unordered_map<std::string_view, int32_t> new_ids;
  for (const Setting& item : section->items()) {
    const std::string& content = item["content"].text();
    if (content.empty()) continue;
    // Like `tokenizers`, we number new tokens on from the model's, whatever ids the file states.
    int32_t id = model.find(content);
    if (id == kNoToken) {
      const int32_t next = to_token_id(static_cast<double>(model.token_count() + new_ids.size()));
      id = new_ids.try_emplace(content, next).first->second;
    }
    contents.push_back(content);
    ids.push_back(id);
    const bool is_special = item.flag_or("special", false);
    if (is_special) {
      special.resize(std::max<size_t>(special.size(), id + 1));
      special[id] = true;
    }

    AlignedText text = AlignedText::from_original(content, false);
    const bool is_normalized = item.flag_or("normalized", !is_special);
    if (is_normalized) normalizer.apply(text);
    if (text.bytes.empty()) continue;
    (is_normalized ? normalized : original)
        .push_back({std::move(text.bytes), id, item.flag_or("single_word", false),
                    item.flag_or("lstrip", false), item.flag_or("rstrip", false)});
  }
  vocabulary = Vocabulary(std::move(contents), std::move(ids));
  std::ranges::stable_partition(normalized,
                                [&](const AddedToken& token) { return is_special(token.id); });
  in_original = AddedTokenFinder(std::move(original));
  in_normalized = AddedTokenFinder(std::move(normalized));
}

}  // namespace ingot
