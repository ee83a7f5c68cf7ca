// The few plans most recently used.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

namespace ingot {

inline constexpr size_t kMaxCachedPlans = 16;

template <class CachedPlan>
class PlanCache {
 public:
  // Returns a plan that `suits`, from `make` if there is none yet.
  template <class Suits, class Make>
  std::shared_ptr<const CachedPlan> find(const Suits& suits, const Make& make) {
    const std::lock_guard lock(mutex_);
    auto found = std::ranges::find_if(plans_, [&](const auto& plan) { return suits(*plan); });
    if (found == plans_.end()) {
      std::shared_ptr<const CachedPlan> plan = make();
      if (plans_.size() == kMaxCachedPlans) plans_.pop_back();
      found = plans_.insert(plans_.end(), std::move(plan));
    }
    std::rotate(plans_.begin(), found, found + 1);
    return plans_.front();
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const CachedPlan>> plans_;
};

}  // namespace ingot
