// Compiles graphs to lists of kernels, and runs them.
#include "ops/cpu/cpu_backend.h"

#include <utility>

#include "ops/cpu/instruction_set.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/placement.h"
#include "ops/cpu/static_values.h"
#include "ops/cpu/weight_store.h"
#include "ops/cpu/workspace.h"
#include "ops/transformer_layers.h"
#include "runtime/error.h"
#include "runtime/os/cores.h"

namespace ingot::cpu {
namespace {

// What a model's programs share.
struct Shared {
  explicit Shared(int count) : threads(count), weights(count) {}
  int threads;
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

 private:
  void hold(Value value, bool aligned) {
    if (value->is_static && (aligned || !statics[value->id])) {
      statics[value->id] = shared->statics.get(value, aligned);
    }
  }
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
    workspace_.scheduler.run(program_.kernels, place(batch), profile, start);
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

CpuProgram::CpuProgram(const Graph& given, Precision precision, const Batch* probe,
                       std::shared_ptr<Shared> model)
    : graph(given),
      shared(std::move(model)),
      placement(given),
      choices(given.nodes().size()),
      statics(given.nodes().size()) {
  CpuWorkspace workspace(shared->threads);
  CpuRunner runner(*this, workspace);
  const Probe run_probe = [&] { return runner.catch_up(*probe); };
  const std::vector<bool> narrowable = find_narrowable(graph);
  for (const Value node : graph.nodes()) {
    if (!is_computed(node)) continue;
    Precision level = narrowable[node->id] ? precision : Precision::exact;
    if (level == Precision::fast && !probe) level = Precision::high;
    add_node({node, level, shared->weights, run_probe});
  }
  for (const Value output : graph.outputs) hold(output, false);
}

void CpuProgram::add_node(const Request& request) {
  const Value node = request.node;
  Choice& choice = choices[node->id] = choose_kernels(request);
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    if (i != 1 || !choice.packs_weights) hold(node->inputs[i], !choice.reads_unaligned);
  }
  for (const auto& kernel : choice.kernels) kernels.push_back(kernel.get());
}

std::unique_ptr<Runner> CpuProgram::start(Workspace& workspace) const {
  return std::make_unique<CpuRunner>(*this, static_cast<CpuWorkspace&>(workspace));
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(Precision precision, int threads)
      : precision_(precision), shared_(std::make_shared<Shared>(threads)) {}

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

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options) {
  constexpr int kMaxThreads = 1024;
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail("expected 0 to {} threads, found {}", kMaxThreads, options.threads);
  }
  cpu::instruction_set();  // refuses a bad INGOT_MAX_ISA now
  return std::make_unique<cpu::CpuBackend>(options.precision,
                                           options.threads ? options.threads : usable_cores());
}

}  // namespace ingot
