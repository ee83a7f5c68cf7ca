// Totals a profile, and writes it in Chrome's trace event format.
#include "commands/profile.h"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "io/console.h"
#include "io/json.h"

namespace run_model {
namespace {

void add_limit(KernelTime& total, const ingot::NodeLimit& limit) {
  ingot::NodeLimit& sum = total.limit ? *total.limit : total.limit.emplace();
  sum.operations += limit.operations;
  sum.bytes += limit.bytes;
  sum.arithmetic_seconds += limit.arithmetic_seconds;
  sum.memory_seconds += limit.memory_seconds;
  total.least_seconds += std::max(limit.arithmetic_seconds, limit.memory_seconds);
}

double ratio(double amount, double seconds) { return seconds > 0 ? amount / seconds : 0; }

// What bounds a kernel, and this processor's peak in that: operations or bytes a second.
struct Bound {
  const char *name, *unit;
  double peak;
};

Bound bound_of(const ingot::NodeLimit& limit) {
  if (limit.arithmetic_seconds > limit.memory_seconds) {
    return {"arithmetic", "Gop/s", ratio(limit.operations, limit.arithmetic_seconds)};
  }
  return {"memory", "GB/s", ratio(limit.bytes, limit.memory_seconds)};
}

}  // namespace

std::vector<KernelTime> by_kernel(const std::vector<ingot::NodeTime>& times,
                                  const std::vector<ingot::NodeLimit>& limits) {
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  std::vector<KernelTime> totals;
  double seconds = 0;
  for (const ingot::NodeTime& time : times) {
    const auto [place, is_new] = places.try_emplace({time.operation, time.kernel}, totals.size());
    if (is_new) totals.push_back({time.operation, time.kernel});
    ++totals[place->second].calls;
    totals[place->second].seconds += time.seconds;
    seconds += time.seconds;
    if (!limits.empty()) add_limit(totals[place->second], limits.at(&time - times.data()));
  }
  for (KernelTime& total : totals) total.share = ratio(total.seconds, seconds);
  std::ranges::sort(totals, std::greater(), &KernelTime::seconds);
  return totals;
}

std::string profile_json(const std::vector<KernelTime>& kernels) {
  std::vector<std::string> objects;
  for (const KernelTime& each : kernels) {
    std::string& fields = objects.emplace_back(
        fmt::format(R"({{"operator":{},"kernel":{},"calls":{},"ms":{:.4f},"share":{:.4f})",
                    json_string(each.operation), json_string(each.kernel), each.calls,
                    1e3 * each.seconds, each.share));
    if (each.limit) {
      const Bound bound = bound_of(*each.limit);
      fields += fmt::format(
          R"(,"operations":{:.0f},"bytes":{:.0f},"bound":"{}","peak":{:.0f},"share_of_peak":{:.4g})",
          each.limit->operations, each.limit->bytes, bound.name, bound.peak,
          ratio(each.least_seconds, each.seconds));
    }
    fields += '}';
  }
  return fmt::format("[{}]", fmt::join(objects, ","));
}

void print_profile(const std::vector<KernelTime>& kernels) {
  std::vector<std::vector<std::string>> rows = {
      {"Operator", "Kernel", "  Calls", "        ms", " Share"}};
  if (!kernels.empty() && kernels[0].limit) {
    rows[0].insert(rows[0].end(), {"  Gop/s", "   GB/s", "Of peak", "Peak"});
  }
  for (const KernelTime& each : kernels) {
    rows.push_back({each.operation, each.kernel, fmt::format("{:7}", each.calls),
                    fmt::format("{:10.3f}", 1e3 * each.seconds),
                    fmt::format("{:5.1f}%", 100 * each.share)});
    if (!each.limit) continue;
    const Bound bound = bound_of(*each.limit);
    rows.back().insert(rows.back().end(),
                       {fmt::format("{:7.1f}", ratio(each.limit->operations, each.seconds) / 1e9),
                        fmt::format("{:7.1f}", ratio(each.limit->bytes, each.seconds) / 1e9),
                        fmt::format("{:6.1f}%", 100 * ratio(each.least_seconds, each.seconds)),
                        fmt::format("{:.0f} {}", bound.peak / 1e9, bound.unit)});
  }
  print_table(rows);
}

void write_trace(OutputFile& file, const std::vector<ingot::NodeTime>& times) {
  file.append("{\"traceEvents\":[");
  double pass_start = 0;
  const ingot::NodeTime* last = nullptr;
  for (const ingot::NodeTime& time : times) {
    if (last != nullptr && time.start_seconds < last->start_seconds) {
      pass_start += last->start_seconds + last->seconds;
    }
    file.append(last != nullptr ? ",\n" : "\n");
    file.append(fmt::format(R"({{"name":{},"ph":"X","pid":1,"tid":1,"ts":{:.3f},"dur":{:.3f},)"
                            R"("args":{{"node":{},"kernel":{}}}}})",
                            json_string(time.operation), 1e6 * (pass_start + time.start_seconds),
                            1e6 * time.seconds, json_string(time.node), json_string(time.kernel)));
    last = &time;
  }
  file.append("\n]}\n");
  file.commit();
}

}  // namespace run_model
