// Finds the likeliest tokens for the masks in a text.
#pragma once

#include "ingot/cpp/model.h"

namespace ingot {
inline namespace v1 {

struct MaskCandidate {
  int32_t id;
  std::string token;
  float probability;
};

class MaskFiller {
 public:
  explicit MaskFiller(const Model& model)
      : handle_(detail::create(ingot_mask_filler_free, ingot_mask_filler_create, model.handle())) {}
  explicit MaskFiller(const std::filesystem::path& path) : MaskFiller(Model(path)) {}

  // For each mask, in order, the best candidates, best first. Throws if there is no mask.
  std::vector<std::vector<MaskCandidate>> fill(std::string_view text, size_t top_k = 5) {
    const ingot_mask_candidate* first = nullptr;
    size_t count = 0;
    detail::check(ingot_mask_filler_fill(handle_.get(), detail::view(text), top_k, &first, &count));
    std::vector<std::vector<MaskCandidate>> masks;
    for (const ingot_mask_candidate* each = first; each != first + count; ++each) {
      masks.resize(each->mask + 1);
      masks.back().push_back({each->id, {each->token.data, each->token.size}, each->probability});
    }
    return masks;
  }

 private:
  detail::Handle<ingot_mask_filler> handle_;
};

}  // namespace v1
}  // namespace ingot
