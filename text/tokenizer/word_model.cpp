// Chooses the model, and implements the two that only look words up: WordLevel and WordPiece.
#include "text/tokenizer/word_model.h"

#include <algorithm>

#include "runtime/error.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

class WordLevel : public WordModel {
 public:
  WordLevel(const Setting& model, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), unknown_(vocabulary.find(model["unk_token"].text())) {}

  void split(std::string_view word, std::vector<WordToken>& tokens) const override {
    const int32_t id = vocabulary_.find(word);
    tokens.push_back({id == kNoToken ? unknown_.id() : id, {0, word.size()}});
  }

 private:
  const Vocabulary& vocabulary_;
  UnknownToken unknown_;
};

class WordPiece : public WordModel {
 public:
  WordPiece(const Setting& model, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        unknown_(vocabulary.find(model["unk_token"].text())),
        prefix_(model.affix(model["continuing_subword_prefix"].name)),
        max_characters_(model["max_input_chars_per_word"].count()) {
    // Each piece tries every length.
    constexpr size_t kLongestPiece = 1024;
    if (std::min(vocabulary.longest_token() / 4, max_characters_) > kLongestPiece / 4) {
      fail("a token is over the limit of {} bytes, and words may be as long", kLongestPiece);
    }
  }

  void split(std::string_view word, std::vector<WordToken>& tokens) const override {
    const size_t first = tokens.size();
    const bool too_long = word.size() > max_characters_ && count_characters(word) > max_characters_;
    if (!too_long && split_greedily(word, tokens)) return;
    tokens.resize(first);
    tokens.push_back({unknown_.id(), {0, word.size()}});
  }

 private:
  bool split_greedily(std::string_view word, std::vector<WordToken>& tokens) const {
    std::string continued;
    for (size_t begin = 0; begin < word.size();) {
      std::string_view key = word.substr(begin, vocabulary_.longest_token());
      size_t size = key.size();
      if (begin > 0) key = continued.assign(prefix_).append(key);
      int32_t id = kNoToken;
      for (; size > 0; --size, key.remove_suffix(1)) {
        if (begin + size < word.size() && is_continuation(word[begin + size])) continue;
        id = vocabulary_.find(key);
        if (id != kNoToken) break;
      }
      if (id == kNoToken) return false;
      tokens.push_back({id, {begin, begin + size}});
      begin += size;
    }
    return true;
  }

  const Vocabulary& vocabulary_;
  UnknownToken unknown_;
  std::string prefix_;
  size_t max_characters_;
};

// Older files leave the type to be inferred.
std::string_view implied_type(const Setting& model) {
  if (model.find("merges")) return "BPE";
  if (model["vocab"].kind == Setting::Kind::list) return "Unigram";
  return model.find("max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

}  // namespace

std::unique_ptr<WordModel> make_word_model(const TokenizerFile& file,
                                           const Vocabulary& vocabulary) {
  const Setting& model = file.root["model"];
  const std::string type(model.find("type") ? model["type"].text() : implied_type(model));
  if (type == "Unigram") return make_unigram(file, vocabulary);
  if (type != "BPE" && type != "WordPiece" && type != "WordLevel") model["type"].refuse();
  if (model["vocab"].kind != Setting::Kind::object)
    fail("\"vocab\": {} needs an object of ids", type);
  if (type == "BPE") return make_bpe(file, vocabulary);
  if (type == "WordPiece") return std::make_unique<WordPiece>(model, vocabulary);
  return std::make_unique<WordLevel>(model, vocabulary);
}

int32_t UnknownToken::id() const {
  if (id_ == kNoToken) fail("the text needs the unknown token, which the vocabulary lacks");
  return id_;
}

ByteTokens::ByteTokens(const Setting& model, const Vocabulary& vocabulary) {
  ids_.fill(kNoToken);
  if (!model.flag_or("byte_fallback", false)) return;
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  for (size_t byte = 0; byte < ids_.size(); ++byte) {
    ids_[byte] =
        vocabulary.find(std::string{'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'});
  }
}

bool ByteTokens::spell(std::string_view bytes, TextSpan span,
                       std::vector<WordToken>& tokens) const {
  const auto id_of = [&](char byte) { return ids_[static_cast<uint8_t>(byte)]; };
  if (std::ranges::find(bytes, kNoToken, id_of) != bytes.end()) return false;
  for (const char byte : bytes) tokens.push_back({id_of(byte), span});
  return true;
}

}  // namespace ingot
