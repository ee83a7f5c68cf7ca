// Runs work that belongs to no model on the CPU's scheduler, in one parallel region.
#pragma once

#include <array>

#include "ops/cpu/workspace.h"
#include "runtime/scheduler.h"

namespace ingot {

// `plan(sequence)` gives a Demand, and `run(tile, handover)` does one of its tiles.
template <class Plan, class Run>
struct TiledStage {
  Plan plan;
  Run run;
};

// Allocates only for more work than ever before.
class StageRunner {
 public:
  explicit StageRunner(int threads);  // 0: as many as this process may use

  int threads() const { return threads_; }
  cpu::CachePages& cache() { return workspace_.cache; }

  // Each stage starts when the one before has ended for all the sequences.
  template <class... Stages>
  void run(size_t sequences, const Stages&... stages) {
    sequences_.resize(sequences);
    run_together(StageKernel<Stages>(&node_, stages)...);
  }
  void run_kernels(std::span<const Kernel* const> kernels, std::span<const Sequence> sequences,
                   const BatchLayout& layout, std::span<std::byte* const> values) {
    workspace_.scheduler.run(kernels, {sequences, layout, values, workspace_, threads_});
  }

 private:
  template <class Stage>
  struct StageKernel final : Kernel {
    StageKernel(Value given, const Stage& work) : Kernel(given), stage(work) {}
    Demand plan(const Frame& /*frame*/, size_t sequence) const override {
      return stage.plan(sequence);
    }
    void run(const Frame& frame, const Tile& tile) const override {
      stage.run(tile, frame.handover);
    }
    const Stage& stage;
  };

  template <class... Kernels>
  void run_together(const Kernels&... kernels) {
    run_kernels(std::array<const Kernel*, sizeof...(Kernels)>{&kernels...}, sequences_, layout_,
                {});
  }

  int threads_;
  cpu::CpuWorkspace workspace_;
  Node node_{.name = "attention"};  // for the scheduler's messages
  BatchLayout layout_{Graph{}};
  std::vector<Sequence> sequences_;
};

}  // namespace ingot
