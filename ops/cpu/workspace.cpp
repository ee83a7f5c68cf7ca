// Grows the cache of keys and values. A page never moves.
#include "ops/cpu/workspace.h"

#include "runtime/error.h"

namespace ingot::cpu {

void CachePages::reserve(int layer, int64_t page_words, std::span<const int32_t> pages) {
  if (layer >= std::ssize(layers_)) layers_.resize(layer + 1);
  Layer& own = layers_[layer];
  if (own.pages.empty()) own.page_words = page_words;
  if (own.page_words != page_words) fail("layer {} of the cache has pages of another shape", layer);
  for (const int32_t page : pages) {
    if (page < 0) fail("page {} of the cache does not exist", page);
    while (page >= std::ssize(own.pages)) {
      memory_.push_back(pool_.take(page_words * sizeof(Word)));
      own.pages.push_back(reinterpret_cast<Word*>(memory_.back().get()));
    }
  }
}

}  // namespace ingot::cpu
