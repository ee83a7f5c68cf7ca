// Stages a batch, launches its plan and delivers the outputs.
#include "ops/cuda/runner.h"

#include <algorithm>
#include <utility>

#include "ops/cuda/kernels/map.h"
#include "ops/indexing.h"
#include "runtime/error.h"

namespace ingot::cuda {
namespace {

constexpr size_t kMaxRecordings = 256;
constexpr size_t kMaxBytesCopiedByKernel = size_t{1} << 20;
// In a larger run the launches keep ahead of the kernels anyway.
constexpr size_t kMaxRecordedBytes = size_t{256} << 20;

// A run that fails must not leave the device at work on the staging memory.
template <class Work>
void run_to_end(const Stream& stream, const Work& work) {
  try {
    work();
  } catch (...) {
    stream.abandon();
    throw;
  }
  stream.wait();
}

void transfer(const Frame& frame, void* to, const void* from, size_t bytes) {
  if (bytes <= kMaxBytesCopiedByKernel) return launch_copy(frame.queue, to, from, bytes);
  frame.workspace.stream.copy(to, from, bytes);
}

}  // namespace

PlanRunner::PlanRunner(const Plan& plan, DeviceWorkspace& workspace)
    : plan_(plan),
      workspace_(workspace),
      sizes_(plan.columns),
      offsets_(plan.buffers.size()),
      arena_bytes_(plan.arena_buffers.size()),
      arena_offsets_(plan.arena_buffers.size()) {}

size_t PlanRunner::used_bytes(BufferId id) const {
  return sizes_.total(plan_.buffers[id].start) * size_of(plan_.buffers[id].type);
}

void PlanRunner::place_buffers() {
  placed_buckets_.clear();
  const auto capacity = [&](BufferId id) {
    return sizes_.bound(plan_.buffers[id].start) * size_of(plan_.buffers[id].type);
  };
  size_t end = 0;
  const auto take = [&](size_t bytes) {
    return std::exchange(end, end + round_up(bytes, MemoryPlan::kAlignment));
  };
  const auto take_all = [&](Buffer::Place place) {
    for (BufferId id = 0; id < std::ssize(plan_.buffers); ++id) {
      if (plan_.buffers[id].place == place) offsets_[id] = take(capacity(id));
    }
  };
  take(sizes_.entries().size_bytes());
  regions_.pages = take(sizes_.padded_sequences() * sizes_.pages_per_sequence() * sizeof(int32_t));
  take_all(Buffer::Place::input);
  regions_.fault = take(sizeof(IndexFault));
  regions_.upload_end = end;
  take_all(Buffer::Place::output);
  regions_.download_end = end;
  std::ranges::transform(plan_.arena_buffers, arena_bytes_.begin(), capacity);
  regions_.arena_end = end + plan_.memory.place(arena_bytes_, arena_offsets_);
  for (size_t i = 0; i < arena_offsets_.size(); ++i) {
    offsets_[plan_.arena_buffers[i]] = end + arena_offsets_[i];
  }
  placed_buckets_ = sizes_.buckets();
}

void PlanRunner::stage_pages(std::span<const Sequence> sequences) {
  auto* numbers = reinterpret_cast<int32_t*>(workspace_.staging() + regions_.pages);
  size_t page_count = 0;
  for (size_t s = 0; s < sequences.size(); ++s) {
    const std::span<const int32_t> pages = sequences[s].pages;
    std::ranges::copy(pages, numbers + s * sizes_.pages_per_sequence());
    for (const int32_t page : pages) {
      if (page < 0) fail("expected a page number, found {}", page);
      page_count = std::max(page_count, static_cast<size_t>(page) + 1);
    }
    for (const CacheLayer& cache : plan_.cache_layers) {
      const int64_t keys = sizes_.at(cache.keys, s), queries = sizes_.at(cache.queries, s);
      if (queries > keys || keys > std::ssize(pages) * kPageTokens) {
        fail("{} pages cannot hold the last {} of {} positions", pages.size(), queries, keys);
      }
    }
  }
  for (const CacheLayer& cache : plan_.cache_layers) {
    workspace_.reserve_cache(cache.layer, page_count * cache.page_bytes);
  }
}

Frame PlanRunner::stage(const Batch& batch) {
  sizes_.update(batch.sequences);
  if (sizes_.buckets() != placed_buckets_) place_buffers();
  workspace_.reserve(regions_.download_end, regions_.arena_end);
  std::byte* staging = workspace_.staging();
  std::ranges::copy(std::as_bytes(sizes_.entries()), staging);
  stage_pages(batch.sequences);
  for (size_t i = 0; i < plan_.inputs.size(); ++i) {
    const BufferId id = plan_.inputs[i];
    if (id == kNoBuffer) continue;
    std::copy_n(static_cast<const std::byte*>(batch.inputs[i]), used_bytes(id),
                staging + offsets_[id]);
  }
  std::fill_n(staging + regions_.fault, sizeof(IndexFault), std::byte{0});
  std::byte* arena = workspace_.arena();
  return {.plan = plan_,
          .workspace = workspace_,
          .sizes = sizes_,
          .sequences = batch.sequences,
          .offsets = offsets_,
          .page_numbers = reinterpret_cast<const int32_t*>(arena + regions_.pages),
          .fault = reinterpret_cast<IndexFault*>(arena + regions_.fault),
          .queue = {.stream = workspace_.stream.handle(),
                    .sizes = sizes_.table(reinterpret_cast<const int64_t*>(arena)),
                    .sequences = sizes_.padded_sequences(),
                    .multiprocessors = workspace_.device.multiprocessors,
                    .overlaps_kernels = workspace_.device.overlaps_kernels}};
}

template <class AfterNode>
void PlanRunner::enqueue(Frame frame, const AfterNode& after_node) const {
  transfer(frame, workspace_.arena(), workspace_.staging(), regions_.upload_end);
  // Kernels read the sizes before their turn, so none may overlap the copy that brings them.
  frame.queue.may_overlap = false;
  for (auto step = plan_.steps.begin(); step != plan_.steps.end(); ++step) {
    step->enqueue(frame);
    if (step + 1 == plan_.steps.end() || step[1].node != step->node) after_node(step->node, frame);
  }
  transfer(frame, workspace_.staging() + regions_.fault, frame.fault,
           regions_.download_end - regions_.fault);
}

void PlanRunner::enqueue_or_replay(const Frame& frame) {
  const auto enqueue_all = [&] { enqueue(frame, [](Value, const Frame&) {}); };
  if (plan_.visits_host || regions_.arena_end > kMaxRecordedBytes) return enqueue_all();
  if (std::exchange(recorded_generation_, workspace_.generation()) != workspace_.generation()) {
    recordings_.clear();
  }
  if (const auto known = recordings_.find(sizes_.buckets()); known != recordings_.end()) {
    known->second.last_use = ++runs_;
    return workspace_.stream.replay(known->second.graph);
  }
  // The device works on this run while the next one's graph is made.
  enqueue_all();
  if (recordings_.size() == kMaxRecordings) {
    recordings_.erase(std::ranges::min_element(
        recordings_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  try {
    recordings_.emplace(sizes_.buckets(), Recorded{workspace_.stream.record(enqueue_all), ++runs_});
  } catch (const Error&) {
    // Any thread that waits for the whole device breaks a recording. This run is queued already.
    return;
  }
}

void PlanRunner::enqueue_and_time(const Frame& frame, std::vector<NodeTime>& profile) const {
  const Stream& stream = workspace_.stream;
  const Event start = stream.mark();
  std::vector<std::pair<Value, Event>> ends;
  enqueue(frame, [&](Value node, const Frame&) { ends.emplace_back(node, stream.mark()); });
  stream.wait();
  double before = 0;
  for (const auto& [node, end] : ends) {
    const double after = seconds_between(start, end);
    profile.push_back({node, before, after - before});
    before = after;
  }
}

void PlanRunner::deliver(const Batch& batch) const {
  const std::byte* staging = workspace_.staging();
  const auto& fault = *reinterpret_cast<const IndexFault*>(staging + regions_.fault);
  if (fault.node_plus_one != 0) {
    in_context([&] { return plan_.graph->nodes()[fault.node_plus_one - 1]->describe(); },
               [&] { fail_on_index(fault.index, fault.size); });
  }
  for (size_t i = 0; i < plan_.outputs.size(); ++i) {
    const BufferId id = plan_.outputs[i];
    std::copy_n(staging + offsets_[id], used_bytes(id), static_cast<std::byte*>(batch.outputs[i]));
  }
}

void PlanRunner::run(const Batch& batch, std::vector<NodeTime>* profile) {
  if (batch.sequences.empty()) return;
  const DeviceScope scope;
  const Frame frame = stage(batch);
  run_to_end(workspace_.stream, [&] {
    profile == nullptr ? enqueue_or_replay(frame) : enqueue_and_time(frame, *profile);
  });
  deliver(batch);
}

void PlanRunner::probe(const Batch& batch,
                       const std::function<void(Value, const Frame&)>& inspect) {
  Frame frame = stage(batch);
  frame.probing = true;
  run_to_end(workspace_.stream, [&] { enqueue(frame, inspect); });
}

}  // namespace ingot::cuda
