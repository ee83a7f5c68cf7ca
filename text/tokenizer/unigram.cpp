// The Unigram model: the split of a word whose tokens' scores have the highest sum.
#include <algorithm>

#include "runtime/error.h"
#include "text/tokenizer/trie.h"
#include "text/tokenizer/utf8.h"
#include "text/tokenizer/word_model.h"

namespace ingot {
namespace {

// How far an unknown character scores below the worst token.
constexpr double kUnknownPenalty = 10;

Trie make_trie(const Vocabulary& vocabulary) {
  std::vector<std::string_view> keys(vocabulary.id_count());
  for (int32_t id = 0; id < std::ssize(keys); ++id) keys[id] = *vocabulary.token(id);
  return Trie(keys);
}

class Unigram : public WordModel {
 public:
  Unigram(const TokenizerFile& file, const Vocabulary& vocabulary, int32_t unknown_id)
      : vocabulary_(vocabulary),
        trie_(make_trie(vocabulary)),
        scores_(file.scores),
        unknown_id_(unknown_id),
        unknown_score_(std::ranges::min(scores_) - kUnknownPenalty),
        byte_tokens_(file.root["model"], vocabulary) {}

  void split(std::string_view word, std::vector<WordToken>& tokens) const override {
    const Scratch<Path> scratch;
    std::vector<Path>& best = scratch.items;
    find_best_paths(word, best);

    const auto first = std::ssize(tokens);
    for (size_t end = word.size(); end > 0;) {
      size_t begin = best[end].last_begin;
      if (best[end].last_id == unknown_id_) {
        while (begin > 0 && best[begin].last_id == unknown_id_) begin = best[begin].last_begin;
        add_unknown_reversed(word.substr(begin, end - begin), {begin, end}, tokens);
      } else {
        tokens.push_back({best[end].last_id, {begin, end}});
      }
      end = begin;
    }
    std::reverse(tokens.begin() + first, tokens.end());
  }

  bool is_verbatim(int32_t id) const override { return id == unknown_id_; }

 private:
  // The best split of the word up to some position.
  struct Path {
    double score = 0;
    uint32_t last_begin = 0;
    int32_t last_id = kNoToken;
  };

  void find_best_paths(std::string_view word, std::vector<Path>& best) const {
    best.resize(word.size() + 1);
    for (size_t begin = 0; begin < word.size();) {
      const auto improves = [&](size_t size, double score) {
        Path& path = best[begin + size];
        score += best[begin].score;
        if (path.last_id != kNoToken && score <= path.score) return false;
        path.score = score;
        path.last_begin = static_cast<uint32_t>(begin);
        return true;
      };
      const size_t character = character_at(word, begin).size;
      bool known = false;
      trie_.for_each_prefix(word.substr(begin), [&](size_t size, int32_t id) {
        if (improves(size, scores_[id])) best[begin + size].last_id = id;
        known |= size == character;
      });
      if (!known && improves(character, unknown_score_)) {
        best[begin + character].last_id = UnknownToken(unknown_id_).id();
      }
      begin += character;
    }
  }

  void add_unknown_reversed(std::string_view text, TextSpan span,
                            std::vector<WordToken>& tokens) const {
    const int32_t id = vocabulary_.find(text);
    if (id == kNoToken && byte_tokens_.spell(text, span, tokens)) {
      std::reverse(tokens.end() - std::ssize(text), tokens.end());
    } else {
      tokens.push_back({id == kNoToken ? unknown_id_ : id, span});
    }
  }

  const Vocabulary& vocabulary_;
  Trie trie_;
  std::vector<double> scores_;
  int32_t unknown_id_;
  double unknown_score_;
  ByteTokens byte_tokens_;
};

}  // namespace

std::unique_ptr<WordModel> make_unigram(const TokenizerFile& file, const Vocabulary& vocabulary) {
  if (file.scores.empty()) fail("\"vocab\": Unigram needs a list of [token, score]");
  const Setting* unknown = file.root["model"].find("unk_id");
  const int32_t unknown_id = unknown ? unknown->id() : kNoToken;
  if (unknown_id >= std::ssize(file.scores)) {
    fail("\"unk_id\" is {}, but the vocabulary has {} tokens", unknown_id, file.scores.size());
  }
  return std::make_unique<Unigram>(file, vocabulary, unknown_id);
}

}  // namespace ingot
