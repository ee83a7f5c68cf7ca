// Finds the likeliest tokens for the masks in a text.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/token_session.h"
#include "text/text_model.h"

namespace ingot {

struct MaskCandidate {
  int32_t id;
  std::string token;  // decoded
  float probability;
};

// One thread uses a filler at a time.
class MaskFiller {
 public:
  explicit MaskFiller(std::shared_ptr<const TextModel> model);

  // For each mask, in order, the `count` best candidates, best first. Fails if there is no mask.
  std::vector<std::vector<MaskCandidate>> fill(std::string_view text, size_t count);

 private:
  std::shared_ptr<const TextModel> model_;
  TokenSession session_;
  TokenJob job_;
  std::string mask_;
  size_t max_length_ = 0;
};

}  // namespace ingot
