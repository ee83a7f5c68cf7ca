// `compare`: each precision level's error and speed, on the user's own text.
#include "commands/compare.h"

#include <algorithm>
#include <span>

#include "commands/workload.h"
#include "io/console.h"
#include "io/text_source.h"

namespace run_model {
namespace {

// One level of a model that gives either vectors or logits.
class Subject {
 public:
  Subject(CompareArguments arguments, const Level& given) : level(given) {
    arguments.model.options.precision = level.precision;
    const ingot::Model model = arguments.model.load();
    if (std::ranges::count(model.outputs(), "logits", &ingot::Port::name) > 0) {
      generator_.emplace(model);
      tokenizer_.emplace(model.file());
    } else {
      embedder_.emplace(model, arguments.options);
    }
    // Planning and packing are not part of the speed.
    run(std::vector<std::string>{"a"});
    seconds = 0;
  }

  bool gives_logits() const { return generator_.has_value(); }

  // Logits are large, so they come for one text at a time.
  ingot::Tensor run(std::span<const std::string> texts) {
    const Stopwatch stopwatch;
    ingot::Tensor rows;
    if (embedder_) {
      rows = ingot::Tensor::zeros(
          ingot::Type::float32, {std::ssize(texts), static_cast<int64_t>(embedder_->dimensions())});
      embedder_->encode(texts, rows.data<float>());
    } else if (const auto ids = tokenizer_->encode(texts[0]).ids; !ids.empty()) {
      rows = generator_->logits(ids);
    }
    seconds += stopwatch.seconds();
    return rows;
  }

  void add_errors(const ingot::Tensor& found, const ingot::Tensor& exact) {
    const auto width = static_cast<size_t>(exact.shape().at(1));
    for (size_t start = 0; start < exact.count(); start += width, ++count) {
      const double error = (gives_logits() ? ingot::kl_divergence : ingot::cosine_distance)(
          found.data<float>() + start, exact.data<float>() + start, width);
      total += error;
      worst = std::max(worst, error);
    }
  }

  double mean() const { return total / static_cast<double>(count); }
  bool keeps_promise() const {
    const ingot::Promise promise = promise_of(level.precision);
    if (gives_logits()) return mean() <= promise.mean_kl;
    return mean() <= promise.mean_cosine_distance && worst <= promise.worst_cosine_distance;
  }

  const Level& level;
  double seconds = 0, total = 0, worst = 0;
  size_t count = 0;

 private:
  std::optional<ingot::Embedder> embedder_;
  std::optional<ingot::Generator> generator_;
  std::optional<ingot::Tokenizer> tokenizer_;
};

void print_json(const Subject& subject) {
  std::string line = fmt::format(R"({{"precision":"{}")", subject.level.name);
  const auto add = [&](const char* key, double number) {
    append_json_number(line += fmt::format(",\"{}\":", key), static_cast<float>(number));
  };
  add(subject.gives_logits() ? "mean_kl" : "mean_cosine_distance", subject.mean());
  add(subject.gives_logits() ? "worst_kl" : "worst_cosine_distance", subject.worst);
  add("seconds", subject.seconds);
  print_line(R"({},"keeps_promise":{}}})", line, subject.keeps_promise());
}

void print_summary(const std::vector<Subject>& subjects) {
  const bool logits = subjects[0].gives_logits();
  const auto error = [&](double x) {
    return logits ? fmt::format("{:.2g}", x) : fmt::format("{:.6f}", 1 - x);
  };
  std::vector<std::vector<std::string>> table{
      {"level", logits ? "mean KL" : "mean cosine", "worst", "seconds", "speed", "promise"}};
  for (const Subject& subject : subjects) {
    table.push_back({subject.level.name, error(subject.mean()), error(subject.worst),
                     fmt::format("{:.3f}", subject.seconds),
                     fmt::format("{:.2f}x", subjects[0].seconds / subject.seconds),
                     subject.keeps_promise() ? "kept" : "broken"});
  }
  print_table(table);
}

}  // namespace

Status execute(const CompareArguments& arguments) {
  if (arguments.layers) return compare_layers(arguments);
  TextSource source(arguments.texts);
  std::vector<Subject> subjects;
  subjects.reserve(kLevels.size());
  for (const Level& level : kLevels) subjects.emplace_back(arguments, level);
  for (Progress progress(source.total(), false); const TextBatch* batch = source.next();) {
    const size_t step = subjects[0].gives_logits() ? 1 : batch->texts.size();
    for (size_t first = 0; first < batch->texts.size(); first += step) {
      ingot::Tensor exact;
      for (Subject& subject : subjects) {
        const auto texts = std::span(batch->texts).subspan(first, step);
        const ingot::Tensor found = within(batch->origin, [&] { return subject.run(texts); });
        if (!exact) exact = found;
        if (found) subject.add_errors(found, exact);
      }
      progress.advance(step);
    }
  }
  if (subjects[0].count == 0) fail("there is no text to compare on");
  if (arguments.json) {
    std::ranges::for_each(subjects, print_json);
  } else {
    print_summary(subjects);
  }
  return std::ranges::all_of(subjects, &Subject::keeps_promise) ? kDone : kComparisonFailed;
}

}  // namespace run_model
