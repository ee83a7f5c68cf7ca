// Runs a model for the tensors inside it, under their names in the file.
#pragma once

#include <memory>
#include <vector>

#include "engine/executor.h"
#include "engine/inner_values.h"
#include "engine/token_model.h"

namespace ingot {

struct InnerTensor : InnerValue {
  Tensor tensor;
};

// One thread uses it at a time.
class Tracer {
 public:
  Tracer(std::shared_ptr<const Model> model, const std::vector<std::string>& patterns)
      : executor_(std::move(model)), selection_(patterns) {}

  // By the arithmetic of a Session.
  std::vector<InnerTensor> run(InputTensors inputs);
  // By the arithmetic of the text jobs, without a cache. `tokens` is of the same model.
  std::vector<InnerTensor> run(const TokenModel& tokens, std::span<const int32_t> ids);

 private:
  template <class Kind>
  struct Traced {
    std::shared_ptr<const Kind> plan;
    std::vector<InnerValue> outputs;
  };

  std::vector<InnerTensor> collect(const std::shared_ptr<const Plan>& plan,
                                   const std::vector<InnerValue>& names, Batch batch);

  Executor executor_;
  TensorSelection selection_;
  PlanCache<Traced<TensorPlan>> tensor_plans_;
  PlanCache<Traced<TokenPlan>> token_plans_;
};

}  // namespace ingot
