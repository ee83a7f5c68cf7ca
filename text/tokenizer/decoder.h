// Turns tokens back into text, through a chain of stages that each take one token at a time.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/setting.h"

namespace ingot {

// Passes each token on to `next` as soon as later ones cannot change it.
class DecoderStage {
 public:
  virtual ~DecoderStage() = default;
  virtual void push(std::string_view token) = 0;
  // Passes on what was held back.
  virtual void finish() {}

  DecoderStage* next = nullptr;
};

// One run of a decoder.
class Decoding {
 public:
  explicit Decoding(std::vector<std::unique_ptr<DecoderStage>> stages);
  void push(std::string_view token) { stages_.front()->push(token); }
  void finish();
  // The text since the last call.
  std::string take();

 private:
  std::vector<std::unique_ptr<DecoderStage>> stages_;
  std::string* text_;  // In the last stage.
};

class Decoder {
 public:
  using StageMaker = std::function<std::unique_ptr<DecoderStage>()>;

  // Without a section, tokens are joined by spaces.
  explicit Decoder(const Setting* section = nullptr);
  Decoding start() const;

 private:
  void add(const Setting& component, bool& joined);

  std::vector<StageMaker> makers_;
};

}  // namespace ingot
