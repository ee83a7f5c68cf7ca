// Groups labelled tokens into entities, as transformers' `simple` strategy does.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/tokenizer.h"

namespace ingot {

struct LabelledToken {
  std::string_view label;
  float probability;
  TextSpan bytes;
};

struct Entity {
  std::string_view label;  // part of its first token's
  TextSpan bytes, characters;
  float score;
};

// Neighbours with one tag join, unless the later has "B-" before it. The tag "O" is no entity.
std::vector<Entity> group_entities(std::span<const LabelledToken> tokens, std::string_view text);

}  // namespace ingot
