// Reads and implements the decoders.
#include "text/tokenizer/decoder.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "text/tokenizer/byte_alphabet.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

// Each run gets its own copy of the stage.
template <class Stage>
Decoder::StageMaker copies_of(Stage stage) {
  return [stage = std::move(stage)] { return std::make_unique<Stage>(stage); };
}

// Passes on all tokens as one, at the end.
struct Join : DecoderStage {
  void push(std::string_view token) override { text += token; }
  void finish() override {
    if (next) next->push(text);
  }
  std::string text;
};

// Stands after a stage, and holds all that it has given against what the first one was given.
struct GrowthCheck : DecoderStage {
  explicit GrowthCheck(const size_t* given) : limit(given) {}
  void push(std::string_view token) override {
    bytes += token.size();
    if (bytes > *limit) check_growth(bytes, *limit);
    next->push(token);
  }
  const size_t* limit;
  size_t bytes = 0;
};

struct GrowthLimit : DecoderStage {
  void push(std::string_view token) override {
    limit += grown_size(token.size());
    next->push(token);
  }
  size_t limit = 0;
};

// Rewrites each token in place, knowing only whether it is the first.
class Rewrite : public DecoderStage {
 public:
  using Function = std::function<void(std::string& token, bool is_first)>;
  explicit Rewrite(Function rewrite) : rewrite_(std::move(rewrite)) {}

  void push(std::string_view token) override {
    token_ = token;
    rewrite_(token_, std::exchange(is_first_, false));
    next->push(token_);
  }

 private:
  Function rewrite_;
  std::string token_;
  bool is_first_ = true;
};

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  if (text.find(from) != std::string::npos) text = Pattern::literal(from).replace_all(text, to);
}

Rewrite join_word_pieces(const std::string& prefix, bool clean_up) {
  static constexpr std::pair<std::string_view, std::string_view> kCleanUps[] = {
      {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
      {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
      {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  return Rewrite([=](std::string& token, bool is_first) {
    if (!is_first && token.starts_with(prefix)) {
      token.erase(0, prefix.size());
    } else if (!is_first) {
      token.insert(0, 1, ' ');
    }
    // Every clean-up needs punctuation or a space after the token's first character.
    const auto is_trigger = [](char byte) { return byte == '?' || (byte >= ' ' && byte <= '.'); };
    if (!clean_up || token.empty() || std::none_of(token.begin() + 1, token.end(), is_trigger))
      return;
    for (const auto& [from, to] : kCleanUps) replace_all(token, from, to);
  });
}

Rewrite restore_spaces(const Metaspace& metaspace) {
  return Rewrite([=](std::string& token, bool is_first) {
    const bool was_prepended = is_first && metaspace.prepend != Metaspace::Prepend::never;
    replace_all(token, metaspace.replacement, was_prepended ? "" : " ");
  });
}

// Turns a word's suffix into a space, except in the last token.
class EndWords : public DecoderStage {
 public:
  explicit EndWords(std::string suffix) : suffix_(std::move(suffix)) {}

  void push(std::string_view token) override {
    release(" ");
    held_ = token;
  }
  void finish() override { release(""); }

 private:
  void release(std::string_view ending) {
    if (!held_) return;
    replace_all(*held_, suffix_, ending);
    next->push(*held_);
  }

  std::string suffix_;
  std::optional<std::string> held_;
};

// Removes up to so many of one character from each end of each token, or of the joined text.
class Strip : public DecoderStage {
 public:
  Strip(const Setting& component, bool joined)
      : character_(component["content"].character()),
        leading_(component["start"].count()),
        trailing_(component["stop"].count()),
        joined_(joined) {}

  void push(std::string_view token) override {
    if (!joined_) stripped_ = held_ = 0;
    for (; stripped_ < leading_ && token.starts_with(character_); ++stripped_)
      token.remove_prefix(character_.size());
    if (!token.empty()) stripped_ = leading_;

    size_t ending = 0;
    for (; token.ends_with(character_); ++ending) token.remove_suffix(character_.size());
    std::string text;
    if (!token.empty()) {
      for (; held_ > 0; --held_) text += character_;
      text += token;
    }
    for (held_ += ending; held_ > trailing_; --held_) text += character_;
    next->push(text);
  }

 private:
  std::string character_;
  size_t leading_, trailing_;
  bool joined_;
  size_t stripped_ = 0, held_ = 0;
};

// Reads each run of tokens like <0x41> as UTF-8. One bad byte spoils the whole run.
class ByteFallback : public DecoderStage {
 public:
  void push(std::string_view token) override {
    uint8_t byte = 0;
    if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
        std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5]) {
      bytes_ += static_cast<char>(byte);
      return;
    }
    finish();
    next->push(token);
  }

  void finish() override {
    if (valid_utf8_prefix(bytes_) < bytes_.size()) {
      for (size_t i = 0; i < bytes_.size(); ++i) next->push(kReplacementCharacter);
    } else if (!bytes_.empty()) {
      next->push(bytes_);
    }
    bytes_.clear();
  }

 private:
  std::string bytes_;
};

// Reads the byte alphabet as UTF-8, with U+FFFD for what is invalid.
class ByteLevel : public DecoderStage {
 public:
  void push(std::string_view token) override {
    const size_t start = bytes_.size();
    for (size_t position = 0; position < token.size();) {
      const auto [code, size] = character_at(token, position);
      if (code >= kByteOfCharacter.size() || kByteOfCharacter[code] < 0) {
        bytes_.replace(start, std::string::npos, token);  // An added token is plain text.
        break;
      }
      bytes_ += static_cast<char>(kByteOfCharacter[code]);
      position += size;
    }
    release(false);
  }

  void finish() override { release(true); }

 private:
  void release(bool at_end) {
    std::string_view rest = bytes_;
    while (!rest.empty()) {
      if (const size_t valid = valid_utf8_prefix(rest)) {
        next->push(rest.substr(0, valid));
        rest.remove_prefix(valid);
        continue;
      }
      const size_t invalid = invalid_utf8_size(rest);
      if (invalid == rest.size() && !at_end) break;  // The next token may complete it.
      next->push(kReplacementCharacter);
      rest.remove_prefix(invalid);
    }
    bytes_.erase(0, bytes_.size() - rest.size());
  }

  std::string bytes_;
};

}  // namespace

Decoding::Decoding(std::vector<std::unique_ptr<DecoderStage>> stages) : stages_(std::move(stages)) {
  auto output = std::make_unique<Join>();
  text_ = &output->text;
  stages_.push_back(std::move(output));
  for (size_t i = 1; i < stages_.size(); ++i) stages_[i - 1]->next = stages_[i].get();
}

void Decoding::finish() {
  for (const auto& stage : stages_) stage->finish();
}

std::string Decoding::take() { return std::exchange(*text_, {}); }

Decoder::Decoder(const Setting* section) {
  if (!section) {
    makers_.push_back(copies_of(Rewrite([](std::string& token, bool is_first) {
      if (!is_first) token.insert(0, 1, ' ');
    })));
  }
  bool joined = false;
  for (const Setting* component : flatten_sequence(section, "decoders")) add(*component, joined);
}

// After Fuse or ByteLevel the text is `joined`: one token, which still arrives in pieces so that
// it can stream. A stage that would mistake the pieces for tokens gets a Join before it.
void Decoder::add(const Setting& component, bool& joined) {
  const auto add_for_whole_tokens = [&](auto stage) {
    if (std::exchange(joined, false)) makers_.push_back(copies_of(Join()));
    makers_.push_back(copies_of(std::move(stage)));
  };
  const std::string& type = component["type"].text();
  if (type == "Fuse") {
    joined = true;
  } else if (type == "ByteLevel") {
    add_for_whole_tokens(ByteLevel());
    joined = true;
  } else if (type == "Strip") {
    makers_.push_back(copies_of(Strip(component, joined)));
  } else if (type == "Replace") {
    const Pattern pattern = Pattern::from_setting(component["pattern"]);
    Rewrite stage([pattern, content = component["content"].text()](std::string& token, bool) {
      token = pattern.replace_all(token, content);
    });
    if (pattern.is_one_character()) {
      makers_.push_back(copies_of(std::move(stage)));
    } else {
      add_for_whole_tokens(std::move(stage));
    }
  } else if (type == "WordPiece") {
    add_for_whole_tokens(join_word_pieces(component["prefix"].text(), component["cleanup"].flag()));
  } else if (type == "Metaspace") {
    add_for_whole_tokens(restore_spaces(Metaspace(component)));
  } else if (type == "BPEDecoder") {
    add_for_whole_tokens(EndWords(component["suffix"].text()));
  } else if (type == "ByteFallback") {
    add_for_whole_tokens(ByteFallback());
  } else {
    component["type"].refuse();
  }
}

Decoding Decoder::start() const {
  std::vector<std::unique_ptr<DecoderStage>> stages;
  stages.reserve(2 * makers_.size() + 2);
  const size_t* limit = nullptr;
  if (makers_.size() > 1) {  // One stage alone keeps to the limit.
    auto first = std::make_unique<GrowthLimit>();
    limit = &first->limit;
    stages.push_back(std::move(first));
  }
  for (const StageMaker& make : makers_) {
    stages.push_back(make());
    if (limit != nullptr) stages.push_back(std::make_unique<GrowthCheck>(limit));
  }
  return Decoding(std::move(stages));
}

}  // namespace ingot
