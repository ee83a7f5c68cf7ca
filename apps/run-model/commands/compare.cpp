// `compare`: each precision level's error and speed, on the user's own text.
#include "commands/compare.h"

#include <algorithm>
#include <cmath>

#include "commands/compare_subject.h"
#include "commands/workload.h"
#include "io/console.h"
#include "io/text_source.h"

namespace run_model {
namespace {

Subject load_subject(CompareArguments arguments, const Level& level, const std::string& query) {
  arguments.model.options.precision = level.precision;
  return subject_of(arguments.model.load(), arguments, query);
}

// One level's time, and its errors against `exact`.
class Trial {
 public:
  Trial(const CompareArguments& arguments, const Level& given, const std::string& query)
      : level(given), subject(load_subject(arguments, given, query)) {
    // Planning and packing are not part of the speed.
    subject.run(std::vector<std::string>{"a"});
  }

  ingot::Tensor run(std::span<const std::string> texts) {
    const Stopwatch stopwatch;
    ingot::Tensor rows = subject.run(texts);
    seconds += stopwatch.seconds();
    return rows;
  }

  void add_errors(const ingot::Tensor& found, const ingot::Tensor& exact) {
    const bool by_value = subject.measure == Measure::relative_l2;
    const ingot::Shape shape = exact.shape();
    const auto width = static_cast<size_t>(by_value ? 1 : shape.at(shape.size() - 1));
    const auto distance =
        subject.measure == Measure::kl ? ingot::kl_divergence : ingot::cosine_distance;
    for (size_t start = 0; start < exact.count(); start += width, ++count) {
      const float *ours = found.data<float>() + start, *theirs = exact.data<float>() + start;
      const double error = by_value ? std::pow(*ours - *theirs, 2) : distance(ours, theirs, width);
      total_ += error;
      worst_ = std::max(worst_, error);
      if (by_value) squares_ += std::pow(*theirs, 2);
    }
  }

  double mean() const { return reported(total_ / static_cast<double>(count)); }
  double worst() const { return reported(worst_); }
  bool keeps_promise() const {
    const ingot::Promise promise = promise_of(level.precision);
    if (subject.measure == Measure::kl) return mean() <= promise.mean_kl;
    if (subject.measure == Measure::relative_l2) return mean() <= promise.relative_l2;
    return mean() <= promise.mean_cosine_distance && worst() <= promise.worst_cosine_distance;
  }

  Level level;
  Subject subject;
  double seconds = 0;
  size_t count = 0;

 private:
  // The error of a value is given as a share of the values' root mean square.
  double reported(double error) const {
    if (subject.measure != Measure::relative_l2 || error == 0) return error;
    return std::sqrt(error * static_cast<double>(count) / squares_);
  }

  double total_ = 0, worst_ = 0, squares_ = 0;
};

struct Names {
  const char *mean_key, *worst_key, *heading;
};

Names names_of(Measure measure) {
  if (measure == Measure::kl) return {"mean_kl", "worst_kl", "mean KL"};
  if (measure == Measure::relative_l2) return {"relative_l2", "worst_error", "relative L2"};
  return {"mean_cosine_distance", "worst_cosine_distance", "mean cosine"};
}

void print_json(const Trial& trial) {
  std::string line = fmt::format(R"({{"precision":"{}")", trial.level.name);
  const auto add = [&](const char* key, double number) {
    append_json_number(line += fmt::format(",\"{}\":", key), static_cast<float>(number));
  };
  add(names_of(trial.subject.measure).mean_key, trial.mean());
  add(names_of(trial.subject.measure).worst_key, trial.worst());
  add("seconds", trial.seconds);
  print_line(R"({},"keeps_promise":{}}})", line, trial.keeps_promise());
}

void print_summary(const std::vector<Trial>& trials) {
  const Measure measure = trials[0].subject.measure;
  const auto error = [&](double x) {
    return measure == Measure::cosine_distance ? fmt::format("{:.6f}", 1 - x)
                                               : fmt::format("{:.2g}", x);
  };
  std::vector<std::vector<std::string>> table{
      {"level", names_of(measure).heading, "worst", "seconds", "speed", "promise"}};
  for (const Trial& trial : trials) {
    table.push_back({trial.level.name, error(trial.mean()), error(trial.worst()),
                     fmt::format("{:.3f}", trial.seconds),
                     fmt::format("{:.2f}x", trials[0].seconds / trial.seconds),
                     trial.keeps_promise() ? "kept" : "broken"});
  }
  print_table(table);
}

}  // namespace

std::vector<Level> levels_of(const CompareArguments& arguments) {
  std::vector<Level> levels;
  for (const auto& [name, precision] : kPrecisions) {
    const bool is_wanted = !arguments.against && arguments.level.value_or(precision) == precision;
    if (precision == ingot::Precision::exact || is_wanted) levels.push_back({precision, name});
  }
  return levels;
}

Status execute(const CompareArguments& arguments) {
  if (arguments.layers) return compare_layers(arguments);
  TextSource source(arguments.texts);
  const TextBatch* batch = source.next();
  if (batch == nullptr) fail("there is no text to compare on");
  std::vector<Trial> trials;
  for (const Level& level : levels_of(arguments)) {
    trials.emplace_back(arguments, level, arguments.query.value_or(batch->texts[0]));
  }
  for (Progress progress(source.total(), false); batch != nullptr; batch = source.next()) {
    const size_t step = trials[0].subject.takes_one_text ? 1 : batch->texts.size();
    for (size_t first = 0; first < batch->texts.size(); first += step) {
      ingot::Tensor exact;
      for (Trial& trial : trials) {
        const auto texts = std::span(batch->texts).subspan(first, step);
        const ingot::Tensor found = within(batch->origin, [&] { return trial.run(texts); });
        if (!exact) exact = found;
        if (found) trial.add_errors(found, exact);
      }
      progress.advance(step);
    }
  }
  if (trials[0].count == 0) fail("there is no text to compare on");
  if (arguments.json) {
    std::ranges::for_each(trials, print_json);
  } else {
    print_summary(trials);
  }
  return std::ranges::all_of(trials, &Trial::keeps_promise) ? kDone : kComparisonFailed;
}

}  // namespace run_model
