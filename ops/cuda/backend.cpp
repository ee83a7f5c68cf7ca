// The CUDA backend, and the module's one exported function.
#include "ops/cuda/arithmetic.h"
#include "ops/cuda/runner.h"

namespace ingot::cuda {
namespace {

class CudaProgram final : public Program {
 public:
  explicit CudaProgram(Plan plan) : plan_(std::move(plan)) {}

  std::unique_ptr<Runner> start(Workspace& workspace) const override {
    return std::make_unique<PlanRunner>(plan_, static_cast<DeviceWorkspace&>(workspace));
  }
  std::string kernel_of(Value node) const override { return plan_.kernels[node->id]; }

 private:
  Plan plan_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(DeviceInfo device, Precision precision) : device_(device), arithmetic_(precision) {}

  std::unique_ptr<Program> compile(const Graph& graph, const Batch* probe) override {
    const DeviceScope scope;
    return std::make_unique<CudaProgram>(arithmetic_.plan(graph, probe, weights_, device_));
  }
  std::unique_ptr<Workspace> make_workspace() const override {
    const DeviceScope scope;
    return std::make_unique<DeviceWorkspace>(device_);
  }

 private:
  DeviceInfo device_;
  ArithmeticChoice arithmetic_;
  Weights weights_;
};

}  // namespace

extern "C" __attribute__((visibility("default"))) BackendEntry ingot_create_backend;

extern "C" Backend* ingot_create_backend(const BackendOptions& options) {
  const DeviceInfo device = open_device();
  const DeviceScope scope;
  return new CudaBackend(device, options.precision);
}

}  // namespace ingot::cuda
