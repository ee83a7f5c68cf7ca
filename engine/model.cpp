// Loads the file, chooses the backend, and compiles plans as they are needed.
#include "engine/model.h"

#include "ops/cpu/cpu_backend.h"
#include "runtime/error.h"
#include "runtime/os/shared_library.h"

namespace ingot {
namespace {

std::unique_ptr<Backend> make_backend(const ModelOptions& options) {
  if (options.backend.threads < 0) {
    fail("expected 1 thread or more, or 0 for all, found {}", options.backend.threads);
  }
  if (options.device == Device::cpu) {
    return make_cpu_backend(options.backend, DiskCache::from_environment());
  }
  void* entry = in_context([] { return "the CUDA backend cannot be loaded"; },
                           [] { return load_module_symbol("libingot_cuda.so", kBackendEntry); });
  return std::unique_ptr<Backend>(reinterpret_cast<BackendEntry*>(entry)(options.backend));
}

}  // namespace

Model::Model(const std::filesystem::path& file, const ModelOptions& options,
             std::shared_ptr<const MappedFile> contents)
    : path_(file),
      options_(options),
      source_(file, std::move(contents)),
      backend_(make_backend(options)) {}

std::shared_ptr<const TensorPlan> Model::plan_for(InputTensors inputs,
                                                  std::vector<int64_t>& bindings) const {
  check_inputs(source_.inputs(), inputs);
  const auto accepts = [&](const TensorPlan& plan) { return plan.bind(inputs, bindings); };
  return plans_.find(accepts, [&] {
    auto plan = in_context([&] { return path_.string(); },
                           [&] { return plan_for_tensors(source_, inputs, options_.fusion); });
    if (!accepts(*plan)) fail("a plan does not accept the inputs that it was made for");
    compile(*plan, nullptr);
    return plan;
  });
}

std::shared_ptr<const Plan> Model::typical_plan() const {
  auto plan = in_context([&] { return path_.string(); },
                         [&] { return plan_for_typical_tensors(source_, options_.fusion); });
  compile(*plan, nullptr);
  return plan;
}

int Model::host_threads() const { return cpu_threads(options_.backend.threads); }

void Model::compile(Plan& plan, const Batch* probe) const {
  const std::lock_guard lock(compiling_);
  plan.program = backend_->compile(plan.graph, probe);
}

}  // namespace ingot
