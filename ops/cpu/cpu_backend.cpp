// Compiles graphs to lists of kernels, and runs them.
#include "ops/cpu/cpu_backend.h"

#include "ops/cpu/instruction_set.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/packed_weights.h"
#include "ops/cpu/placement.h"
#include "ops/cpu/static_values.h"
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
  CpuProgram(const Graph& given, Precision precision, std::shared_ptr<Shared> model);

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
  void add_node(Value node, Precision precision);
};

class CpuRunner final : public Runner {
 public:
  CpuRunner(const CpuProgram& program, CpuWorkspace& workspace)
      : program_(program),
        workspace_(workspace),
        layout_(program.graph),
        addresses_(program.placement.make_addresses()) {
    for (size_t id = 0; id < program.statics.size(); ++id) {
      if (program.statics[id]) addresses_.of_node[id] = program.statics[id]->data;
    }
  }

  void run(const Batch& batch, std::vector<NodeTime>* profile) override {
    if (batch.sequences.empty()) return;
    const auto start = Scheduler::Clock::now();
    layout_.update(batch.sequences);
    program_.placement.place(batch, layout_, workspace_.arena, addresses_);
    const Frame frame{batch.sequences, layout_, addresses_.of_node, workspace_,
                      program_.shared->threads};
    workspace_.scheduler.run(program_.kernels, frame, profile, start);
    program_.placement.copy_outputs(batch, layout_, addresses_);
  }

 private:
  const CpuProgram& program_;
  CpuWorkspace& workspace_;
  BatchLayout layout_;
  Placement::Addresses addresses_;
};

CpuProgram::CpuProgram(const Graph& given, Precision precision, std::shared_ptr<Shared> model)
    : graph(given),
      shared(std::move(model)),
      placement(given),
      choices(given.nodes().size()),
      statics(given.nodes().size()) {
  const std::vector<bool> narrowable = find_narrowable(graph);
  for (const Value node : graph.nodes()) {
    if (is_computed(node)) add_node(node, narrowable[node->id] ? precision : Precision::exact);
  }
  for (const Value output : graph.outputs) hold(output, false);
}

void CpuProgram::add_node(Value node, Precision precision) {
  Choice& choice = choices[node->id] = choose_kernels({node, precision, shared->weights});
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

  std::unique_ptr<Program> compile(const Graph& graph, const Batch* /*probe*/) override {
    return std::make_unique<CpuProgram>(graph, precision_, shared_);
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
  return std::make_unique<cpu::CpuBackend>(Precision::exact,
                                           options.threads ? options.threads : usable_cores());
}

}  // namespace ingot
