// One caller's memory on the CPU: the arena, the threads' scratch and the cache's pages.
#pragma once

#include <vector>

#include "ops/cpu/arithmetic.h"
#include "runtime/os/page_buffer.h"
#include "runtime/scheduler.h"

namespace ingot::cpu {

class CachePages {
 public:
  // Makes sure that a layer has the given pages.
  void reserve(int layer, int64_t page_words, std::span<const int32_t> pages);
  Word* const* of_layer(int layer) const { return layers_[layer].pages.data(); }

 private:
  struct Layer {
    int64_t page_words = 0;
    std::vector<Word*> pages;
  };
  PagePool pool_;
  std::vector<std::shared_ptr<std::byte>> memory_;
  std::vector<Layer> layers_;
};

struct CpuWorkspace final : Workspace {
  explicit CpuWorkspace(int threads) : scheduler(threads), operands(threads) {}
  static CpuWorkspace& of(const Frame& frame) {
    return static_cast<CpuWorkspace&>(frame.workspace);
  }

  Scheduler scheduler;
  bool probes = false;
  PageBuffer arena;
  CachePages cache;
  std::vector<std::vector<Tensor>> operands;  // each thread's handles, for reference evaluations
};

}  // namespace ingot::cpu
