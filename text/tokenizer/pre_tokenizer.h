// The steps that split a normalized text into words.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "text/tokenizer/aligned_text.h"
#include "text/tokenizer/setting.h"

namespace ingot {

struct Words {
  AlignedText text;
  std::vector<TextSpan> spans;  // In order, and none empty.
};

// The settings that the Metaspace pre-tokenizer and decoder share.
struct Metaspace {
  enum class Prepend { always, first, never };

  explicit Metaspace(const Setting& component);

  std::string replacement;
  Prepend prepend = Prepend::always;
};

class PreTokenizer {
 public:
  using Step = std::function<void(Words&)>;

  explicit PreTokenizer(const Setting* section = nullptr);
  // The text must not be empty.
  Words split(AlignedText text) const;
  // Whether the words depend on the text's origins, which must then be kept.
  bool needs_origins() const { return needs_origins_; }

 private:
  void add(const Setting& component);

  std::vector<Step> steps_;
  bool needs_origins_ = false;
};

}  // namespace ingot
