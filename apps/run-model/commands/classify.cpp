// `classify`: each text's label, or its entities.
#include <algorithm>
#include <cmath>

#include "arguments.h"
#include "shards/results.h"

namespace run_model {
namespace {

std::string label_and_score(std::string_view label, float score) {
  std::string json = fmt::format(R"("label":{},"score":)", json_string(label));
  append_json_number(json, score);
  return json;
}

std::string entities_of(const ingot::Classification& result) {
  std::string json;
  for (const ingot::Entity& entity : result.entities) {
    json += fmt::format(R"({}{{{},"start":{},"end":{},"text":{}}})", json.empty() ? "" : ",",
                        label_and_score(entity.label, entity.score), entity.start, entity.end,
                        json_string(entity.text));
  }
  return fmt::format(R"("entities":[{}])", json);
}

// The best label, and a list of the `listed` best.
std::string labels_of(const ingot::Classification& result, const std::vector<std::string>& labels,
                      size_t listed) {
  std::string json = label_and_score(result.label, result.score);
  if (listed == 0) return json;
  std::vector<ingot::RankedText> order;
  order.reserve(result.scores.size());
  for (const float score : result.scores) order.push_back({order.size(), score});
  std::sort(order.begin(), order.end());
  json += R"(,"labels":[)";
  for (size_t i = 0; i < std::min(listed, order.size()); ++i) {
    json += fmt::format("{}{{{}}}", i > 0 ? "," : "",
                        label_and_score(labels[order[i].index], order[i].score));
  }
  return json + ']';
}

}  // namespace

Status execute(const ClassifyArguments& arguments) {
  using ingot::ClassifierType;
  wants_shards(arguments.output, false);
  TextSource source(arguments.texts, arguments.options.batch_size);
  const ingot::Model model = arguments.model.load();
  ingot::Classifier classifier(model, arguments.options);
  const std::vector<std::string>& labels = classifier.labels();
  const bool finds_entities = classifier.type() == ClassifierType::tokens;
  if (finds_entities && arguments.top_k) fail("--top-k is for labels of texts, not for entities");
  // Where the labels do not exclude each other, the best alone is not the answer.
  const bool lists_all = classifier.type() != ClassifierType::single_label && labels.size() > 1;
  const size_t listed = arguments.top_k.value_or(lists_all ? labels.size() : 0);

  const auto describe = [&] {
    ShardJob job = shard_job("classify", arguments.model, model);
    job.add_count("--top-k", arguments.top_k.value_or(0));
    job.add_count("--max-length", arguments.options.max_length);
    return job;
  };
  size_t count = 0, cut = 0;
  for (Results output(source, arguments.output, describe, true);
       const TextBatch* batch = output.next();) {
    const auto results = within(batch->origin, [&] { return classifier.classify(batch->texts); });
    for (size_t i = 0; i < results.size(); ++i) {
      if (std::ranges::any_of(results[i].scores, [](float score) { return std::isnan(score); })) {
        fail("text {}: the model's logits are not numbers, so no label is best",
             batch->first + i + 1);
      }
      output.append(
          open_result(batch->ids[i]) +
          (finds_entities ? entities_of(results[i]) : labels_of(results[i], labels, listed)) +
          "}\n");
      cut += results[i].truncated;
    }
    count += results.size();
  }
  report_cut(cut, count, "texts");
  return kDone;
}

}  // namespace run_model
