// Holds a model's results for texts against the recorded ones.
#pragma once

#include <span>

#include "gate/report.h"
#include "gate/text_jobs.h"

namespace run_model {

class TextJudge {
 public:
  // `tolerance` has either a promise or numbers. `jobs` helps to explain a fault.
  TextJudge(const ingot::Tolerance& tolerance, std::span<const TextCase> recorded, TextJobs& jobs);

  Faults faults_of(const TextCase& found, const TextCase& expected);
  // What the level promises of the mean over all the cases so far.
  Faults faults_of_means() const;

 private:
  using Fault = std::optional<std::string>;
  struct Mean {
    double total = 0;
    size_t count = 0;
  };

  Fault vector_fault(const std::vector<float>& found, const std::vector<float>& expected) const;
  Fault embedding_fault(const TextCase& found, const TextCase& expected);
  Fault score_fault(float found, float expected, bool is_probability);
  Fault scores_fault(const TextCase& found, const std::vector<LabelScore>& expected);
  Fault entities_fault(const std::vector<EntityResult>& found,
                       const std::vector<EntityResult>& expected);
  Fault continuation_fault(const TextCase& found, const TextCase& expected);

  ingot::Tolerance tolerance_;
  ingot::Promise promise_{};  // zeros, if the tolerance has numbers
  TextJobs& jobs_;
  double largest_score_ = 1;
  std::optional<double> case_kl_;  // the worst of the case at hand
  Mean cosine_distance_, kl_;
  bool has_tried_poolings_ = false;
};

}  // namespace run_model
