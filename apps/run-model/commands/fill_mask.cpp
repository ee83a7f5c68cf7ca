// `fill-mask`: the likeliest tokens for each mask.
#include "arguments.h"
#include "io/console.h"
#include "io/text_source.h"

namespace run_model {
namespace {

void print_json(const std::vector<ingot::MaskCandidate>& candidates) {
  std::string line = "{\"candidates\":[";
  for (const ingot::MaskCandidate& each : candidates) {
    if (!line.ends_with('[')) line += ',';
    line += fmt::format(R"({{"token":{},"id":{},"score":)", json_string(each.token), each.id);
    append_json_number(line, each.probability);
    line += '}';
  }
  print_line("{}]}}", line);
}

}  // namespace

Status execute(const FillMaskArguments& arguments) {
  within("the text", [&] { require_utf8(arguments.text); });
  ingot::MaskFiller filler(arguments.model.load());
  const auto masks = filler.fill(arguments.text, arguments.top_k);
  for (size_t mask = 0; mask < masks.size(); ++mask) {
    if (arguments.json) {
      print_json(masks[mask]);
      continue;
    }
    if (masks.size() > 1) print_line("{}Mask {}", mask > 0 ? "\n" : "", mask + 1);
    for (const ingot::MaskCandidate& each : masks[mask]) {
      print_line("{:.4f}  {}", each.probability, printable(each.token));
    }
  }
  return kDone;
}

}  // namespace run_model
