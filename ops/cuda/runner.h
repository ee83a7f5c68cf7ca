// Runs a Plan: one copy in, the launches or their recorded graph, and one copy out.
#pragma once

#include <map>

#include "ops/cuda/plan.h"

namespace ingot::cuda {

class PlanRunner final : public Runner {
 public:
  PlanRunner(const Plan& plan, DeviceWorkspace& workspace);

  void run(const Batch& batch, std::vector<NodeTime>* profile) override;
  // Calls `inspect` once each node's steps are enqueued, and writes no outputs.
  void probe(const Batch& batch, const std::function<void(Value, const Frame&)>& inspect);

 private:
  // The start of the arena, which the staging memory mirrors: the sizes, the page numbers, the
  // inputs, the fault and the outputs. The fault is copied both ways, which clears it.
  struct Regions {
    size_t pages, fault, upload_end, download_end, arena_end;
  };
  struct Recorded {
    Recording graph;
    uint64_t last_use;
  };

  Frame stage(const Batch& batch);
  void place_buffers();
  void stage_pages(std::span<const Sequence> sequences);
  template <class AfterNode>
  void enqueue(Frame frame, const AfterNode& after_node) const;
  void enqueue_or_replay(const Frame& frame);
  void enqueue_and_time(const Frame& frame, std::vector<NodeTime>& profile) const;
  void deliver(const Batch& batch) const;
  size_t used_bytes(BufferId id) const;

  const Plan& plan_;
  DeviceWorkspace& workspace_;
  BatchSizes sizes_;
  std::vector<int64_t> placed_buckets_;
  std::vector<size_t> offsets_, arena_bytes_, arena_offsets_;
  Regions regions_{};
  std::map<std::vector<int64_t>, Recorded> recordings_;  // by buckets
  uint64_t recorded_generation_ = 0, runs_ = 0;
};

}  // namespace ingot::cuda
