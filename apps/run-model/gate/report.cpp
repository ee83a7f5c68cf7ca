// The report as lines of text, and as JUnit's XML.
#include "gate/report.h"

#include <algorithm>

#include <utf8proc.h>

#include "io/console.h"

namespace run_model {
namespace {

// For an attribute or an element. Names come from files, and may hold what XML forbids.
std::string xml_text(std::string_view raw) {
  const std::string text = printable(raw);
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  std::string xml;
  for (utf8proc_ssize_t at = 0; at < std::ssize(text);) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes + at, std::ssize(text) - at, &character);
    if (size < 0 || character == 0xFFFE || character == 0xFFFF) {
      xml += "&#65533;";
    } else if (character == '<' || character == '>' || character == '&' || character == '"') {
      xml += fmt::format("&#{};", character);
    } else {
      xml += text.substr(at, size);
    }
    at += std::max<utf8proc_ssize_t>(size, 1);
  }
  return xml;
}

}  // namespace

void Report::add(const std::string& group, const std::string& name, const Faults& faults) {
  for (const std::string& fault : faults) {
    print_line("FAILED {}: {}", printable(name), printable(fault));
  }
  if (!faults.empty()) flush_results();
  cases_.push_back({group, name, faults.empty() ? Outcome::passed : Outcome::differed, faults});
}

void Report::refuse(const std::string& group, const std::vector<std::string>& names,
                    std::string_view message) {
  report_error(message);
  ++refusals_;
  for (const std::string& name : names) {
    cases_.push_back({group, name, Outcome::refused, {std::string(message)}});
  }
}

size_t Report::count(Outcome outcome) const {
  return std::ranges::count(cases_, outcome, &Case::outcome);
}

void Report::print_summary() const {
  // One message has then said it all.
  if (refusals_ == 1 && count(Outcome::refused) == cases_.size()) return;
  const size_t passed = count(Outcome::passed);
  print_line("{} passed, {} failed", passed, cases_.size() - passed);
}

void Report::write_junit(OutputFile& file) const {
  const std::string totals =
      fmt::format(R"(name="run-model check" tests="{}" failures="{}" errors="{}")", cases_.size(),
                  count(Outcome::differed), count(Outcome::refused));
  file.append("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
  file.append(fmt::format("<testsuites {0}>\n  <testsuite {0}>\n", totals));
  for (const Case& each : cases_) {
    file.append(fmt::format(R"(    <testcase classname="{}" name="{}")", xml_text(each.group),
                            xml_text(each.name)));
    if (each.faults.empty()) {
      file.append("/>\n");
      continue;
    }
    std::string lines;
    for (const std::string& fault : each.faults) lines += xml_text(fault) + '\n';
    file.append(fmt::format(">\n      <{0} message=\"{1}\">{2}</{0}>\n    </testcase>\n",
                            each.outcome == Outcome::refused ? "error" : "failure",
                            xml_text(each.faults[0]), lines));
  }
  file.append("  </testsuite>\n</testsuites>\n");
  file.commit();
}

Status Report::status() const {
  if (refusals_ > 0) return kBadInput;
  return count(Outcome::differed) > 0 ? kComparisonFailed : kDone;
}

}  // namespace run_model
