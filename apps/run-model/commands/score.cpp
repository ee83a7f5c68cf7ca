// `score`: each text's log-probability and perplexity, or those of all the texts together.
#include <cmath>

#include <fmt/ranges.h>

#include "arguments.h"
#include "shards/results.h"

namespace run_model {
namespace {

struct Total {
  size_t scored_tokens = 0;
  double log_probability = 0;

  void append_to(std::string& json) const {
    json += fmt::format(R"("scored_tokens":{},"log_probability":)", scored_tokens);
    json += std::isfinite(log_probability) ? fmt::format("{:.10g}", log_probability) : "null";
    json += R"(,"perplexity":)";
    const double mean = log_probability / static_cast<double>(scored_tokens);
    append_json_number(json, static_cast<float>(std::exp(-mean)));
  }
};

// The two lists are aligned, and nothing predicts the first token.
void append_tokens(std::string& json, const ingot::TextScore& score) {
  json += fmt::format(R"(,"tokens":[{}],"log_probabilities":[{})", fmt::join(score.ids, ","),
                      score.ids.empty() ? "" : "null");
  for (const float each : score.log_probabilities) append_json_number(json += ',', each);
  json += ']';
}

}  // namespace

Status execute(const ScoreArguments& arguments) {
  wants_shards(arguments.output, false);
  ingot::ScoreOptions options = arguments.options;
  TextSource source(arguments.texts, options.batch_size);
  const ingot::Model model = arguments.model.load();
  ingot::Generator generator(model);
  const auto describe = [&] {
    ShardJob job = shard_job("score", arguments.model, model);
    if (options.add_start_token) job.options["--add-start-token"] = "";
    job.add_count("--stride", options.stride);
    return job;
  };
  Total all;
  for (Results results(source, arguments.output, describe, !arguments.total);
       const TextBatch* batch = results.next();) {
    options.first_text = batch->first;
    const auto score = [&] { return generator.score(batch->texts, options); };
    const auto scores = arguments.texts.input ? within(batch->origin, score) : score();
    for (size_t i = 0; i < scores.size(); ++i) {
      const Total own{scores[i].log_probabilities.size(), scores[i].log_probability};
      all.scored_tokens += own.scored_tokens;
      all.log_probability += own.log_probability;
      if (arguments.total) continue;
      std::string line = open_result(batch->ids[i]);
      own.append_to(line);
      append_tokens(line, scores[i]);
      results.append(line += "}\n");
    }
  }
  if (arguments.total) {
    std::string line = "{";
    all.append_to(line);
    print_line("{}}}", line);
  }
  return kDone;
}

}  // namespace run_model
