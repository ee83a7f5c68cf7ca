// A loaded model: its file, its backend, and the plans compiled so far.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <span>

#include "engine/plan_cache.h"
#include "engine/tensor_plan.h"
#include "loader/onnx_model.h"

namespace ingot {

enum class Device { cpu, cuda };

struct ModelOptions {
  BackendOptions backend;
  Device device = Device::cpu;
  bool fusion = true;
};

// Safe to share between threads.
class Model {
 public:
  // With `contents`, the file itself is not read.
  Model(const std::filesystem::path& file, const ModelOptions& options,
        std::shared_ptr<const MappedFile> contents = {});

  const std::filesystem::path& path() const { return path_; }
  const ModelOptions& options() const { return options_; }
  int host_threads() const;
  const OnnxModel& source() const { return source_; }
  const std::vector<Port>& inputs() const { return source_.inputs(); }
  const std::vector<Port>& outputs() const { return source_.outputs(); }

  // A plan that accepts these inputs, whose symbols it sets in `bindings`.
  std::shared_ptr<const TensorPlan> plan_for(InputTensors inputs,
                                             std::vector<int64_t>& bindings) const;
  // The plan for inputs of ordinary sizes, to inspect.
  std::shared_ptr<const Plan> typical_plan() const;

  // Chooses the plan's kernels.
  void compile(Plan& plan, const Batch* probe) const;
  std::unique_ptr<Workspace> make_workspace() const { return backend_->make_workspace(); }

 private:
  std::filesystem::path path_;
  ModelOptions options_;
  OnnxModel source_;
  std::unique_ptr<Backend> backend_;
  mutable std::mutex compiling_;
  mutable PlanCache<TensorPlan> plans_;
};

}  // namespace ingot
