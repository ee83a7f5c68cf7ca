// Hands out the numbers of cache pages. The backend's workspace holds their memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "runtime/backend.h"

namespace ingot {

constexpr int64_t pages_for(int64_t positions) {
  return (positions + kPageTokens - 1) / kPageTokens;
}

// A number is new only when all lower ones are in use, so memory follows the most in use at once.
class PageNumbers {
 public:
  // Adds to `pages` until they hold that many positions.
  void extend(std::vector<int32_t>& pages, int64_t positions) {
    while (std::ssize(pages) < pages_for(positions)) {
      if (free_.empty()) free_.push_back(made_++);
      pages.push_back(free_.back());
      free_.pop_back();
    }
    most_in_use_ = std::max(most_in_use_, made_);
  }
  void release(std::vector<int32_t>& pages) {
    free_.insert(free_.end(), pages.rbegin(), pages.rend());
    pages.clear();
  }
  void release_all() {
    free_.clear();
    made_ = 0;
  }
  int64_t in_use() const { return made_ - std::ssize(free_); }
  int64_t most_in_use() const { return most_in_use_; }  // ever, and so held by the workspace

 private:
  std::vector<int32_t> free_;
  int32_t made_ = 0, most_in_use_ = 0;
};

}  // namespace ingot
