// The steps that clean a text before it is split.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "text/tokenizer/aligned_text.h"
#include "text/tokenizer/setting.h"

namespace ingot {

class Normalizer {
 public:
  using Step = std::function<void(AlignedText&)>;

  explicit Normalizer(const Setting* section = nullptr);
  void apply(AlignedText& text) const;
  bool has_lowercase() const { return has_lowercase_; }

 private:
  void add(const Setting& component);

  std::vector<Step> steps_;
  bool has_lowercase_ = false;
};

void lowercase(AlignedText& text);

struct NormalForm {
  bool composed, compatible;
};
void apply_normal_form(AlignedText& text, NormalForm form);

// From SentencePiece's table of replacements, in base64.
Normalizer::Step make_precompiled_normalizer(std::string_view base64);

}  // namespace ingot
