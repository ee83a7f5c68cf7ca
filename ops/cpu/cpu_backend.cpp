// Compiles graphs to lists of kernels, and runs them.
#include "ops/cpu/cpu_backend.h"

#include <utility>

#include "ops/cpu/delegated_run.h"
#include "ops/cpu/instruction_set.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/placement.h"
#include "ops/cpu/probe_key.h"
#include "ops/cpu/row_chain.h"
#include "ops/cpu/saved_weights.h"
#include "ops/cpu/static_values.h"
#include "ops/cpu/stored_floats.h"
#include "ops/cpu/weight_store.h"
#include "ops/cpu/workspace.h"
#include "ops/matmul.h"
#include "ops/transformer_layers.h"
#include "runtime/error.h"
#include "runtime/os/cores.h"
#include "runtime/os/process.h"
#include "runtime/reference.h"

namespace ingot::cpu {
namespace {

// What a model's programs share.
struct Shared {
  Shared(int count, std::optional<DiskCache> given)
      : threads(count), cache(std::move(given)), weights(count) {}
  int threads;
  std::optional<DiskCache> cache;
  WeightStore weights;
  StaticValues statics;
};

class CpuProgram final : public Program {
 public:
  CpuProgram(const Graph& given, Precision precision, const Batch* probe,
             std::shared_ptr<Shared> model);

  std::unique_ptr<Runner> start(Workspace& workspace) const override;
  std::string kernel_of(Value node) const override {
    if (is_computed(node)) return choices[node->id].name;
    return node->is_static ? "static" : node->is_input() ? "input" : "alias";
  }

  const Graph& graph;
  const std::shared_ptr<Shared> shared;
  const Placement placement;
  std::vector<Choice> choices;                         // by node id
  std::vector<std::shared_ptr<const Tensor>> statics;  // by node id
  std::vector<const Kernel*> kernels;
  std::vector<std::unique_ptr<Kernel>> chains;  // some of `kernels`

 private:
  void hold(Value value, bool aligned) {
    if (value->is_static && (aligned || !statics[value->id])) {
      statics[value->id] = shared->statics.get(value, aligned);
    }
  }
  void add_nodes(std::span<const Precision> levels, const Probe& probe);
  void add_probed_nodes(std::span<const Precision> levels, const Batch& batch);
  void add_node(const Request& request);
};

class CpuRunner final : public Runner {
 public:
  CpuRunner(const CpuProgram& program, CpuWorkspace& workspace)
      : program_(program),
        workspace_(workspace),
        layout_(program.graph),
        addresses_(program.placement.make_addresses()) {
    find_statics();
  }

  void run(const Batch& batch, std::vector<NodeTime>* profile) override {
    if (batch.sequences.empty()) return;
    const auto start = Scheduler::Clock::now();
    if (batch.delegate) {
      run_delegated(*batch.delegate, program_.kernels, place(batch), profile, start);
    } else {
      workspace_.scheduler.run(program_.kernels, place(batch), profile, start);
    }
    program_.placement.copy_outputs(batch, layout_, addresses_);
  }

  // For a program that is still being compiled: runs the kernels that it has gained.
  Frame catch_up(const Batch& batch) {
    find_statics();
    const Frame frame = place(batch);
    const std::span kernels(program_.kernels);
    workspace_.scheduler.run(kernels.subspan(std::exchange(caught_up_, kernels.size())), frame);
    return frame;
  }

 private:
  void find_statics() {
    for (size_t id = 0; id < program_.statics.size(); ++id) {
      if (program_.statics[id]) addresses_.of_node[id] = program_.statics[id]->data;
    }
  }

  Frame place(const Batch& batch) {
    layout_.update(batch.sequences);
    program_.placement.place(batch, layout_, workspace_.arena, addresses_);
    return {batch.sequences, layout_, addresses_.of_node, workspace_, program_.shared->threads};
  }

  const CpuProgram& program_;
  CpuWorkspace& workspace_;
  BatchLayout layout_;
  Placement::Addresses addresses_;
  size_t caught_up_ = 0;
};

// Runs the probe's batch beside a program that is being compiled.
struct ProbeRun {
  explicit ProbeRun(const CpuProgram& program)
      : workspace(program.shared->threads), runner(program, workspace) {
    workspace.probes = true;
  }
  CpuWorkspace workspace;
  CpuRunner runner;
};

CpuProgram::CpuProgram(const Graph& given, Precision precision, const Batch* probe,
                       std::shared_ptr<Shared> model)
    : graph(given),
      shared(std::move(model)),
      placement(given),
      choices(given.nodes().size()),
      statics(given.nodes().size()) {
  if (precision == Precision::fast && !probe) precision = Precision::high;
  std::vector<Precision> levels;
  for (const bool narrowable : find_narrowable(graph)) {
    levels.push_back(narrowable ? precision : Precision::exact);
  }
  if (precision == Precision::fast) {
    add_probed_nodes(levels, *probe);
  } else {
    add_nodes(levels, {});
  }
  for (const Value output : graph.outputs) hold(output, false);
  chains = chain_rows(choices, kernels);
}

void CpuProgram::add_nodes(std::span<const Precision> levels, const Probe& probe) {
  const Dim* const length = whole_text_length(graph);
  for (const Value node : graph.nodes()) {
    if (is_computed(node)) add_node({node, levels[node->id], shared->weights, probe, length});
  }
}

void CpuProgram::add_probed_nodes(std::span<const Precision> levels, const Batch& batch) {
  constexpr int64_t kFewestWeightsSaved = 1 << 20;  // fewer are probed in a few milliseconds
  Value last = nullptr;
  int64_t weights = 0;
  for (const Value node : graph.nodes()) {
    if (levels[node->id] != Precision::fast || !is_linear_layer(node)) continue;
    last = node;
    weights += node->inputs[1]->count().constant_term();
  }
  // Layers that another program's probe chose would sway this one, and the key cannot know them.
  std::optional<SavedWeights> saved;
  if (shared->cache && weights >= kFewestWeightsSaved && !shared->weights.holds_probed_layers()) {
    const auto key = [&] { return probe_key(graph, last, levels, batch, shared->threads); };
    saved.emplace(*shared->cache, key, shared->threads);
  }

  std::optional<ProbeRun> run;
  const auto after_choice = [&](Value layer) {
    run->workspace.cache = {};  // each layer's keys and values are read just once
    if (layer != last) return;
    // The last layer is often the largest, so the probe's memory would add to the peak.
    run.reset();
    release_free_heap();
  };
  const std::unique_ptr<WeightStore, void (*)(WeightStore*)> until_compiled(
      &shared->weights, [](WeightStore* store) { store->probing = {}; });
  shared->weights.probing = {saved ? &*saved : nullptr, after_choice};
  add_nodes(levels, [&] {
    if (!run) run.emplace(*this);
    return run->runner.catch_up(batch);
  });
  if (saved) saved->save();
  release_free_heap();
}

void CpuProgram::add_node(const Request& request) {
  const Value node = request.node;
  Choice& choice = choices[node->id] = choose_kernels(request);
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    const bool read_by_kernel =
        i == 0 ? table_to_read(node) != nullptr : i == 1 && choice.packs_weights;
    if (!read_by_kernel) hold(node->inputs[i], !choice.reads_unaligned);
    if (node->inputs[i]->is_static) release_sources(node->inputs[i]);
  }
  for (const auto& kernel : choice.kernels) kernels.push_back(kernel.get());
}

std::unique_ptr<Runner> CpuProgram::start(Workspace& workspace) const {
  return std::make_unique<CpuRunner>(*this, static_cast<CpuWorkspace&>(workspace));
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(Precision precision, int threads, std::optional<DiskCache> cache)
      : precision_(precision), shared_(std::make_shared<Shared>(threads, std::move(cache))) {}

  std::unique_ptr<Program> compile(const Graph& graph, const Batch* probe) override {
    return std::make_unique<CpuProgram>(graph, precision_, probe, shared_);
  }
  std::unique_ptr<Workspace> make_workspace() const override {
    return std::make_unique<CpuWorkspace>(shared_->threads);
  }

 private:
  Precision precision_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace
}  // namespace ingot::cpu

namespace ingot {

int cpu_threads(int wanted) {
  constexpr int kMaxThreads = 1024;
  if (wanted < 0 || wanted > kMaxThreads) {
    fail("expected 0 to {} threads, found {}", kMaxThreads, wanted);
  }
  cpu::instruction_set();
  return wanted ? wanted : usable_cores();
}

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options,
                                          std::optional<DiskCache> cache) {
  return std::make_unique<cpu::CpuBackend>(options.precision, cpu_threads(options.threads),
                                           std::move(cache));
}

}  // namespace ingot
