// One caller's workspace, and its runners for the plans that it has used lately.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/model.h"
#include "ops/work.h"

namespace ingot {

struct ProfileEntry {
  std::string node, operation, kernel;
  double start_seconds, seconds;  // from the start of its run
  size_t pass;                    // the same for the entries of one run
  Work work;
};
using Profile = std::vector<ProfileEntry>;

class Executor {
 public:
  explicit Executor(std::shared_ptr<const Model> model);

  const Model& model() const { return *model_; }
  void run(const std::shared_ptr<const Plan>& plan, const Batch& batch);
  // Later runs append to `profile`, until it is set to null.
  void profile_into(Profile* profile) { profile_ = profile; }

 private:
  struct Started {
    std::shared_ptr<const Plan> plan;
    std::unique_ptr<Runner> runner;
  };

  std::shared_ptr<const Model> model_;
  std::unique_ptr<Workspace> workspace_;
  PlanCache<Started> started_;
  Profile* profile_ = nullptr;
};

}  // namespace ingot
