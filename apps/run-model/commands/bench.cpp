// `bench`: latency, throughput and memory at given sizes.
#include <algorithm>
#include <fstream>
#include <numeric>

#include <fmt/ranges.h>

#include "arguments.h"
#include "commands/profile.h"
#include "commands/workload.h"
#include "io/console.h"
#include "io/json.h"

namespace run_model {
namespace {

constexpr size_t kLeastRuns = 3, kMostRuns = 1'000'000;

struct Figure {
  const char* key;
  const char* label;
  double value;
  int decimals;
};

// getrusage would count the parent's memory before exec too.
double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

template <class Measure>
double median(const std::vector<Timing>& timings, const Measure& measure) {
  std::vector<double> values(timings.size());
  std::ranges::transform(timings, values.begin(), measure);
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

// A workload that has run once.
struct Started {
  Started(const ingot::Model& model, const BenchArguments& arguments) {
    const Stopwatch watch;
    workload = make_workload(model, arguments);
    making_seconds = watch.seconds();
    first_seconds = workload->run().seconds;
  }

  std::unique_ptr<Workload> workload;
  double making_seconds, first_seconds;
};

// Only a run tells which lengths a graph takes. If none helps, the first error stands.
Started start_at_sizes_that_fit(const ingot::Model& model, const BenchArguments& arguments) {
  try {
    return {model, arguments};
  } catch (const ingot::Error& error) {
    for (int halvings = 1; const auto smaller = with_halved_defaults(model, arguments, halvings);
         ++halvings) {
      try {
        Started started(model, *smaller);
        report_warning(
            fmt::format("using smaller sizes, since the default ones fail: {}", error.what()));
        return started;
      } catch (const ingot::Error&) {
        continue;
      }
    }
    throw;
  }
}

std::vector<Timing> repeat(Workload& workload, const BenchArguments& arguments) {
  std::vector<Timing> timings;
  const Stopwatch watch;
  while (timings.size() < arguments.runs.value_or(kLeastRuns) ||
         (!arguments.runs && watch.seconds() < arguments.seconds && timings.size() < kMostRuns)) {
    timings.push_back(workload.run());
  }
  return timings;
}

std::vector<Figure> speed_figures(const Workload& workload, const std::vector<Timing>& timings) {
  const double seconds = median(timings, &Timing::seconds);
  const double best = std::ranges::min(timings, {}, &Timing::seconds).seconds;
  std::vector<Figure> figures = {{"runs", "Timed runs", 1.0 * timings.size(), 0},
                                 {"median_ms", "Median latency, ms", 1e3 * seconds, 4},
                                 {"best_ms", "Best latency, ms", 1e3 * best, 4}};
  if (workload.lengths.empty()) return figures;
  const double given = std::reduce(workload.lengths.begin(), workload.lengths.end(), 0.0);
  const double all = given + 1.0 * workload.new_tokens * workload.lengths.size();
  figures.push_back({"tokens_per_second", "Tokens/s", all / seconds, 1});
  if (workload.new_tokens == 0) return figures;
  const double prompt = median(timings, &Timing::prompt_seconds);
  figures.push_back({"prompt_ms", "Prompt, ms", 1e3 * prompt, 4});
  figures.push_back({"prompt_tokens_per_second", "Prompt tokens/s", given / prompt, 1});
  if (timings[0].decoded_tokens == 0) return figures;
  const double decoding = median(timings, [](const Timing& timing) {
    return timing.decoded_tokens / (timing.seconds - timing.prompt_seconds);
  });
  figures.push_back({"decode_tokens_per_second", "Decoding tokens/s", decoding, 1});
  return figures;
}

void print_json(const Workload& workload, const std::vector<Figure>& figures,
                const std::optional<std::vector<KernelTime>>& profile) {
  std::vector<std::string> fields = {fmt::format(R"("job":"{}")", workload.job)}, parts;
  for (const auto& [name, shape] : workload.input_shapes) {
    parts.push_back(json_string(name) + ":" + to_string(shape));
  }
  if (!parts.empty()) fields.push_back(fmt::format(R"("inputs":{{{}}})", fmt::join(parts, ",")));
  if (!workload.lengths.empty()) fields.push_back("\"lengths\":" + to_string(workload.lengths));
  if (workload.new_tokens > 0)
    fields.push_back(fmt::format("\"new_tokens\":{}", workload.new_tokens));
  for (const Figure& figure : figures) {
    fields.push_back(fmt::format(R"("{}":{:.{}f})", figure.key, figure.value, figure.decimals));
  }
  if (profile) fields.push_back("\"profile\":" + profile_json(*profile));
  print_line("{{{}}}", fmt::join(fields, ","));
}

void print_text(const Workload& workload, const std::vector<Figure>& figures,
                const std::optional<std::vector<KernelTime>>& profile) {
  std::vector<std::vector<std::string>> rows = {{"Job", workload.job}};
  for (const auto& [name, shape] : workload.input_shapes) rows.push_back({name, to_string(shape)});
  if (const auto& lengths = workload.lengths; !lengths.empty()) {
    const bool equal = std::ranges::count(lengths, lengths[0]) == std::ssize(lengths);
    rows.push_back({"Tokens", equal ? fmt::format("{} x {}", lengths.size(), lengths[0])
                                    : to_string(lengths)});
  }
  if (workload.new_tokens > 0) rows.push_back({"New tokens", fmt::to_string(workload.new_tokens)});
  for (const Figure& figure : figures) {
    rows.push_back({figure.label, fmt::format("{:.{}f}", figure.value, figure.decimals)});
  }
  print_table(rows);
  if (!profile) return;
  print("\n");
  print_profile(*profile);
}

}  // namespace

Status execute(const BenchArguments& arguments) {
  std::optional<OutputFile> trace;
  if (arguments.trace) trace.emplace(*arguments.trace);
  const Stopwatch watch;
  const ingot::Model model = arguments.model.load();
  const double reading_seconds = watch.seconds();
  const auto [workload, making_seconds, first_seconds] = start_at_sizes_that_fit(model, arguments);

  std::vector<Figure> figures = speed_figures(*workload, repeat(*workload, arguments));
  figures.push_back({"load_ms", "Load, ms", 1e3 * (reading_seconds + making_seconds), 1});
  figures.push_back({"first_run_ms", "First run, ms", 1e3 * first_seconds, 1});
  figures.push_back({"peak_mb", "Peak memory, MiB", peak_megabytes(), 1});

  // A run of its own, since timing each node slows it.
  std::optional<std::vector<KernelTime>> profile;
  if (arguments.profile || trace) {
    ingot::Profiler profiler = workload->profiler();
    profiler.start();
    workload->run();
    const std::vector<ingot::NodeTime> times = profiler.stop();
    if (arguments.profile) {
      const bool on_cpu = arguments.model.options.device == ingot::Device::cpu;
      profile =
          by_kernel(times, on_cpu ? profiler.measure_limits() : std::vector<ingot::NodeLimit>());
    }
    if (trace) write_trace(*trace, times);
  }
  (arguments.json ? print_json : print_text)(*workload, figures, profile);
  return kDone;
}

}  // namespace run_model
