// The "model" of tokenizer.json: what splits one word into tokens.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/tokenizer_file.h"
#include "text/tokenizer/vocabulary.h"

namespace ingot {

struct WordToken {
  int32_t id;
  TextSpan span;  // In the word; never empty.
};

class WordModel {
 public:
  virtual ~WordModel() = default;
  // Appends the tokens of a word, which is valid UTF-8 and not empty.
  virtual void split(std::string_view word, std::vector<WordToken>& tokens) const = 0;
  // Whether a token reads as the text that it covers, and not as the vocabulary spells it.
  virtual bool is_verbatim(int32_t /*id*/) const { return false; }
};

// The vocabulary must outlive the model.
std::unique_ptr<WordModel> make_word_model(const TokenizerFile& file, const Vocabulary& vocabulary);
std::unique_ptr<WordModel> make_bpe(const TokenizerFile& file, const Vocabulary& vocabulary);
std::unique_ptr<WordModel> make_unigram(const TokenizerFile& file, const Vocabulary& vocabulary);

// The token for what the vocabulary lacks. A file may lack that too, until a text needs it.
class UnknownToken {
 public:
  explicit UnknownToken(int32_t id) : id_(id) {}
  int32_t id() const;

 private:
  int32_t id_;
};

// The tokens <0x00> to <0xFF>, if the model has "byte_fallback".
class ByteTokens {
 public:
  ByteTokens(const Setting& model, const Vocabulary& vocabulary);
  // Appends a token for each byte, or returns false if some byte has none.
  bool spell(std::string_view bytes, TextSpan span, std::vector<WordToken>& tokens) const;

 private:
  std::array<int32_t, 256> ids_;
};

// Scratch memory that a thread keeps between words, unless a huge word made it large.
template <class Item>
class Scratch {
 public:
  Scratch() { items.clear(); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (items.capacity() > kMaxKept) items = std::vector<Item>();
  }

  std::vector<Item>& items = storage();

 private:
  static constexpr size_t kMaxKept = 1 << 14;
  static std::vector<Item>& storage() {
    thread_local std::vector<Item> kept;
    return kept;
  }
};

}  // namespace ingot
