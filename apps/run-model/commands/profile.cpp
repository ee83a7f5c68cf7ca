// Totals a profile, and writes it in Chrome's trace event format.
#include "commands/profile.h"

#include <algorithm>
#include <map>

#include "io/console.h"
#include "io/json.h"

namespace run_model {

std::vector<KernelTime> by_kernel(const std::vector<ingot::NodeTime>& times) {
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  std::vector<KernelTime> totals;
  double seconds = 0;
  for (const ingot::NodeTime& time : times) {
    const auto [place, is_new] = places.try_emplace({time.operation, time.kernel}, totals.size());
    if (is_new) totals.push_back({time.operation, time.kernel});
    ++totals[place->second].calls;
    totals[place->second].seconds += time.seconds;
    seconds += time.seconds;
  }
  for (KernelTime& total : totals) total.share = seconds > 0 ? total.seconds / seconds : 0;
  std::ranges::sort(totals, std::greater(), &KernelTime::seconds);
  return totals;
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
