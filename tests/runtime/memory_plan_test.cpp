// The arena's layout, at sizes other than those it was planned for.
#include "runtime/memory_plan.h"

#include <gtest/gtest.h>

#include <random>

namespace ingot {
namespace {

TEST(MemoryPlan, BuffersThatAreLiveTogetherNeverOverlap) {
  for (int seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<BufferLifetime> buffers(40);
    std::vector<size_t> bytes;
    for (BufferLifetime& buffer : buffers) {
      const auto first = static_cast<int>(random() % 50);
      buffer = {first, first + static_cast<int>(random() % 8), random() % 5000};
      bytes.push_back(random() % 5000);
    }
    std::vector<size_t> at(buffers.size());
    const size_t total = MemoryPlan(buffers).place(bytes, at);
    for (size_t i = 0; i < buffers.size(); ++i) {
      ASSERT_LE(at[i] + bytes[i], total);
      ASSERT_EQ(at[i] % MemoryPlan::kAlignment, 0U);
      for (size_t j = 0; j < i; ++j) {
        const bool together = buffers[i].first_step <= buffers[j].last_step &&
                              buffers[j].first_step <= buffers[i].last_step;
        ASSERT_TRUE(!together || at[i] + bytes[i] <= at[j] || at[j] + bytes[j] <= at[i]);
      }
    }
  }
}

TEST(MemoryPlan, AChainOfAnyLengthNeedsTwoBuffers) {
  std::vector<BufferLifetime> chain(1000);
  for (int step = 0; BufferLifetime& buffer : chain) {
    buffer = {step, step + 1, 4096};
    ++step;
  }
  std::vector<size_t> at(chain.size());
  EXPECT_EQ(MemoryPlan(chain).place(std::vector<size_t>(chain.size(), 4096), at), 2U * 4096);
}

}  // namespace
}  // namespace ingot
