// One rule for each kind of result.
#include "gate/text_judge.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "io/console.h"
#include "io/json.h"

namespace run_model {
namespace {

// The levels limit only the mean KL divergence. One text may have this many times as much, as one
// vector may at `high`.
constexpr double kWorstOverMean = 10;
// The mean of fewer is mostly that of the worst, which has its own limit.
constexpr size_t kLeastForMean = 10;

ingot::Tensor tensor_of(const std::vector<float>& values) {
  return ingot::Tensor::borrow({std::ssize(values)}, values.data());
}

double length_of(const std::vector<float>& vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

// Of "this label or another", which is never more than the divergence over all labels.
double kl_of(float found, float expected) {
  const auto logits = [](float probability) {
    constexpr float kLeast = 1e-7F;  // an f32 probability near 1 says no more of the rest
    return std::array{std::log(std::max(probability, kLeast)),
                      std::log(std::max(1 - probability, kLeast))};
  };
  return ingot::kl_divergence(logits(found).data(), logits(expected).data(), 2);
}

size_t first_difference(const ingot::TokenIds& found, const ingot::TokenIds& expected) {
  return std::ranges::mismatch(found, expected).in1 - found.begin();
}

std::optional<std::string> ids_fault(const ingot::TokenIds& found,
                                     const ingot::TokenIds& expected) {
  if (found == expected) return std::nullopt;
  const size_t at = first_difference(found, expected);
  const auto id = [&](const ingot::TokenIds& ids) {
    return at < ids.size() ? std::to_string(ids[at]) : "the end";
  };
  return fmt::format("first differs at [{}]: expected {}, found {}", at, id(expected), id(found));
}

std::string describe(const std::vector<EntityResult>& entities, size_t index) {
  if (index >= entities.size()) return "no more";
  const EntityResult& entity = entities[index];
  return fmt::format("{} from {} to {}", json_string(entity.label), entity.start, entity.end);
}

}  // namespace

TextJudge::TextJudge(const ingot::Tolerance& tolerance, std::span<const TextCase> recorded,
                     TextJobs& jobs)
    : tolerance_(tolerance), jobs_(jobs) {
  if (tolerance.promise) promise_ = promise_of(*tolerance.promise);
  const auto see = [&](double score) {
    if (std::isfinite(score)) largest_score_ = std::max(largest_score_, std::abs(score));
  };
  for (const TextCase& each : recorded) {
    see(each.score.value_or(0));
    if (!each.scores) continue;
    for (const LabelScore& label : *each.scores) see(label.score);
  }
}

TextJudge::Fault TextJudge::vector_fault(const std::vector<float>& found,
                                         const std::vector<float>& expected) const {
  ingot::Tolerance elements = tolerance_;
  if (elements.promise) elements.promise = ingot::Precision::exact;
  Fault fault = compare(tensor_of(found), tensor_of(expected), elements).fault;
  if (!fault || found.size() != expected.size()) return fault;
  const double distance = ingot::cosine_distance(found.data(), expected.data(), found.size());
  // A cosine says nothing of a vector's length.
  const double stretch = length_of(found) / length_of(expected);
  if (promise_.worst_cosine_distance > 0 && distance <= promise_.worst_cosine_distance &&
      std::abs(stretch - 1) <= promise_.relative_l2) {
    return std::nullopt;
  }
  return fmt::format("{}; cosine {:.6f}, at {:.4g} times the length", *fault, 1 - distance,
                     stretch);
}

TextJudge::Fault TextJudge::embedding_fault(const TextCase& found, const TextCase& expected) {
  const std::vector<float>& vector = *expected.embedding;
  Fault fault = vector_fault(*found.embedding, vector);
  if (!fault) {
    cosine_distance_.total +=
        ingot::cosine_distance(found.embedding->data(), vector.data(), vector.size());
    ++cosine_distance_.count;
  } else if (!std::exchange(has_tried_poolings_, true)) {
    for (const auto& [options, other] : jobs_.other_embeddings(expected.text)) {
      if (!vector_fault(other, vector)) return *fault + "; it would pass with " + options;
    }
  }
  return fault;
}

TextJudge::Fault TextJudge::score_fault(float found, float expected, bool is_probability) {
  const double error = std::abs(double{found} - expected);
  const double share = std::max(promise_.largest_error, is_probability ? 0 : promise_.relative_l2);
  bool passes = error <= tolerance_.absolute + tolerance_.relative * std::abs(expected) +
                             share * (is_probability ? 1 : largest_score_);
  if (is_probability && promise_.mean_kl > 0 && expected >= 0 && expected <= 1) {
    const double kl = kl_of(found, expected);
    passes = passes || kl <= kWorstOverMean * promise_.mean_kl;
    if (passes) case_kl_ = std::max(kl, case_kl_.value_or(0));
  }
  if (passes && std::isfinite(error)) return std::nullopt;
  return fmt::format("expected {:.8g}, found {:.8g}, error {:.3g}", expected, found, error);
}

TextJudge::Fault TextJudge::scores_fault(const TextCase& found,
                                         const std::vector<LabelScore>& expected) {
  std::map<std::string_view, float> by_label;
  for (const LabelScore& each : *found.scores) by_label[each.label] = each.score;
  size_t wrong = 0;
  double worst_error = -1;
  std::string worst;
  for (const auto& [label, score] : expected) {
    const auto own = by_label.find(label);
    if (own == by_label.end()) return fmt::format("the model has no label {}", json_string(label));
    const Fault fault = score_fault(own->second, score, found.scores_are_probabilities);
    if (!fault) continue;
    ++wrong;
    const double error = std::abs(own->second - score);
    if (error <= worst_error) continue;
    worst_error = std::isnan(error) ? INFINITY : error;
    worst = fmt::format("{}: {}", json_string(label), *fault);
  }
  if (wrong == 0) return std::nullopt;
  return fmt::format("{} of {} values differ; worst at {}", wrong, expected.size(), worst);
}

TextJudge::Fault TextJudge::entities_fault(const std::vector<EntityResult>& found,
                                           const std::vector<EntityResult>& expected) {
  for (size_t i = 0; i < std::max(found.size(), expected.size()); ++i) {
    const std::string ours = describe(found, i), theirs = describe(expected, i);
    if (ours != theirs) {
      return fmt::format("first differs at [{}]: expected {}, found {}", i, theirs, ours);
    }
    if (!expected[i].score) continue;
    if (const Fault fault = score_fault(*found[i].score, *expected[i].score, true)) {
      return fmt::format("the score at [{}], of {}: {}", i, ours, *fault);
    }
  }
  return std::nullopt;
}

TextJudge::Fault TextJudge::continuation_fault(const TextCase& found, const TextCase& expected) {
  const ingot::TokenIds& tokens = *expected.tokens;
  Fault fault = ids_fault(*found.tokens, tokens);
  if (!fault && found.ended != expected.ended) {
    return fmt::format("the last, {}, is {} an end token", tokens.back(),
                       *found.ended ? "now" : "no longer");
  }
  const size_t at = first_difference(*found.tokens, tokens);
  if (at == found.tokens->size()) return fault;
  try {
    const float gap = jobs_.logit_gap(expected.text, std::span(tokens).first(at), tokens[at]);
    return fmt::format("{}; the expected token's logit is {:.3g} below the best", *fault, gap);
  } catch (const ingot::Error& error) {
    return fmt::format("{}; {}", *fault, error.what());
  }
}

Faults TextJudge::faults_of(const TextCase& found, const TextCase& expected) {
  Faults faults;
  const auto judge = [&](const char* name, auto TextCase::* field, const auto& find_fault) {
    if (!(expected.*field)) return;
    const Fault fault = found.*field ? find_fault() : "the model gives none";
    if (fault) faults.push_back(fmt::format("output \"{}\": {}", name, *fault));
  };
  case_kl_.reset();
  judge("ids", &TextCase::ids, [&] { return ids_fault(*found.ids, *expected.ids); });
  judge("embedding", &TextCase::embedding, [&] { return embedding_fault(found, expected); });
  judge("label", &TextCase::label, [&]() -> Fault {
    const auto is_nan = [](const LabelScore& each) { return std::isnan(each.score); };
    if (std::ranges::any_of(*found.scores, is_nan)) {
      return fmt::format("expected {}, found scores of nan", json_string(*expected.label));
    }
    if (found.label == expected.label) return std::nullopt;
    return fmt::format("expected {}, found {}", json_string(*expected.label),
                       json_string(*found.label));
  });
  judge("score", &TextCase::score,
        [&] { return score_fault(*found.score, *expected.score, found.scores_are_probabilities); });
  judge("scores", &TextCase::scores, [&] { return scores_fault(found, *expected.scores); });
  judge("entities", &TextCase::entities,
        [&] { return entities_fault(*found.entities, *expected.entities); });
  judge("tokens", &TextCase::tokens, [&] { return continuation_fault(found, expected); });
  if (case_kl_) kl_ = {kl_.total + *case_kl_, kl_.count + 1};
  return faults;
}

Faults TextJudge::faults_of_means() const {
  Faults faults;
  const auto judge = [&](const char* what, const Mean& mean, double most) {
    const auto count = static_cast<double>(mean.count);
    if (most == 0 || mean.count < kLeastForMean || mean.total <= most * count) return;
    faults.push_back(fmt::format("the mean {} of {} cases is {:.3g}, and the level allows {:.3g}",
                                 what, mean.count, mean.total / count, most));
  };
  judge("cosine distance", cosine_distance_, promise_.mean_cosine_distance);
  judge("KL divergence", kl_, promise_.mean_kl);
  return faults;
}

}  // namespace run_model
