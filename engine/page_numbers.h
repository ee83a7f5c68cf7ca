// Hands out the numbers of cache pages. The backend's workspace holds their memory.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/backend.h"

namespace ingot {

class PageNumbers {
 public:
  // Adds to `pages` until they hold that many positions.
  void extend(std::vector<int32_t>& pages, int64_t positions) {
    while (std::ssize(pages) * kPageTokens < positions) {
      if (free_.empty()) free_.push_back(made_++);
      pages.push_back(free_.back());
      free_.pop_back();
    }
  }
  void release(std::vector<int32_t>& pages) {
    free_.insert(free_.end(), pages.rbegin(), pages.rend());
    pages.clear();
  }
  void release_all() {
    free_.clear();
    made_ = 0;
  }

 private:
  std::vector<int32_t> free_;
  int32_t made_ = 0;
};

}  // namespace ingot
