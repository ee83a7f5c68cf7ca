// `check`: compares a model's results with recorded ones, or records them.
#include <algorithm>

#include "gate/tensor_cases.h"
#include "gate/text_judge.h"
#include "io/console.h"
#include "io/tensor_files.h"
#include "io/text_source.h"

namespace run_model {
namespace {

constexpr size_t kCasesAtOnce = 256, kDefaultNewTokens = 32;

bool holds_texts(const Path& path) {
  if (path.extension() == ".jsonl" || path.extension() == ".ndjson") return true;
  if (path.extension() == ".npz") return false;
  fail("{}: expected an .npz file of tensors, or a .jsonl file of texts", path.string());
}

void refuse_unused_options(const CheckArguments& arguments) {
  const bool records_anew = arguments.record && arguments.expected.empty();
  const bool records_texts = records_anew && holds_texts(*arguments.record);
  const bool has_texts =
      !arguments.texts.texts.empty() && (arguments.record || !arguments.expected.empty());
  if (!records_texts && (has_texts || arguments.texts.input || arguments.job || arguments.query ||
                         arguments.max_tokens)) {
    fail("texts, --job, --query and --max-tokens are for --record FILE.jsonl, without --expect");
  }
  if ((!records_anew || records_texts) && !(arguments.inputs.empty() && arguments.dump.empty())) {
    fail("-i and --dump are for --record FILE.npz, without --expect");
  }
  if (records_anew && (arguments.junit || arguments.rtol || arguments.atol)) {
    fail("--junit, --rtol and --atol need something to compare with; add --expect FILE");
  }
  for (const auto& expected : arguments.expected) {
    if (std::error_code missing;
        arguments.junit && std::filesystem::equivalent(*arguments.junit, expected, missing)) {
      fail("--junit would overwrite the recording that --expect names");
    }
  }
  if (arguments.record && !records_anew &&
      (arguments.expected.size() > 1 ||
       holds_texts(arguments.expected[0]) != holds_texts(*arguments.record))) {
    fail("--record can renew only one --expect file, of its own kind");
  }
}

// Tensors also pass within the tolerances of ONNX's own tests.
ingot::Tolerance tolerance_of(const CheckArguments& arguments, bool for_texts) {
  const bool is_given = arguments.rtol || arguments.atol;
  ingot::Tolerance tolerance;
  if (is_given || !for_texts) {
    tolerance = {arguments.rtol.value_or(1e-3), arguments.atol.value_or(1e-7)};
  }
  if (!is_given) tolerance.promise = arguments.model.options.precision;
  return tolerance;
}

Job job_for(const CheckArguments& arguments, const ingot::Model& model) {
  if (arguments.job) return *arguments.job;
  if (arguments.query) return Job::rerank;
  if (arguments.max_tokens || model.takes_past()) return Job::generate;
  const bool has_logits = std::ranges::count(model.outputs(), "logits", &ingot::Port::name) > 0;
  return has_logits ? Job::classify : Job::embed;
}

// A case whose empty results ask for the job.
TextCase blank_case(const CheckArguments& arguments, Job job) {
  if (arguments.query.has_value() != (job == Job::rerank)) {
    fail("--query and --job rerank go together");
  }
  if (arguments.max_tokens && job != Job::generate) fail("--max-tokens is for --job generate");
  TextCase blank{.query = arguments.query, .ids = ingot::TokenIds()};
  if (job == Job::embed) blank.embedding.emplace();
  if (job == Job::classify || job == Job::rerank) blank.score = 0;
  if (job == Job::generate) {
    blank.tokens.emplace(arguments.max_tokens.value_or(kDefaultNewTokens));
    blank.ended = false;
  }
  return blank;
}

void record_texts(const CheckArguments& arguments, OutputFile& file) {
  TextSource source(arguments.texts);
  const ingot::Model model = arguments.model.load();
  const TextCase blank = blank_case(arguments, job_for(arguments, model));
  TextJobs jobs(model, arguments.options);
  size_t count = 0;
  for (Progress progress(source.total(), false); const TextBatch* batch = source.next();) {
    std::vector<TextCase> cases(batch->texts.size(), blank);
    for (size_t i = 0; i < cases.size(); ++i) {
      cases[i].id = batch->ids[i];
      cases[i].text = batch->texts[i];
    }
    within(batch->origin, [&] {
      for (const TextCase& each : jobs.run(cases)) file.append(to_json_line(each));
    });
    count += cases.size();
    progress.advance(cases.size());
  }
  if (count == 0) fail("there is no text to record");
  file.commit();
}

void check_texts(TextJobs& jobs, const Path& path, const ingot::Tolerance& tolerance,
                 Report& report, OutputFile* record) {
  const std::vector<TextCase> recorded = read_text_cases(path);
  if (recorded.empty()) return report.add(path, path, {"it holds no cases"});
  TextJudge judge(tolerance, recorded, jobs);
  Progress progress(recorded.size(), true);
  for (size_t first = 0; first < recorded.size(); first += kCasesAtOnce) {
    const auto cases =
        std::span(recorded).subspan(first, std::min(kCasesAtOnce, recorded.size() - first));
    const std::vector<TextCase> results = within(
        fmt::format("{}: lines {} to {}", path.string(), cases.front().line, cases.back().line),
        [&] { return jobs.run(cases); });
    for (size_t i = 0; i < cases.size(); ++i) {
      std::string name = fmt::format("{}:{}", path.string(), cases[i].line);
      if (!cases[i].id.empty()) name += fmt::format(" (id {})", cases[i].id);
      if (record != nullptr) record->append(within(name, [&] { return to_json_line(results[i]); }));
      report.add(path, name, judge.faults_of(results[i], cases[i]));
    }
    progress.advance(cases.size());
  }
  if (const Faults faults = judge.faults_of_means(); !faults.empty()) {
    report.add(path, path, faults);
  }
  if (record != nullptr) record->commit();
}

// Bad input fails what is left of its file, and the other files go on.
void check_files(const CheckArguments& arguments, Report& report, OutputFile* record) {
  const ingot::Model model = arguments.model.load();
  TextJobs jobs(model, arguments.options);
  for (const Path& path : arguments.expected) {
    try {
      if (holds_texts(path)) {
        check_texts(jobs, path, tolerance_of(arguments, true), report, record);
      } else {
        check_npz(model, path, tolerance_of(arguments, false), report, record);
      }
    } catch (const ingot::Error& error) {
      report.refuse(path, {path}, error.what());
    }
  }
}

void check_data_sets(const CheckArguments& arguments, Report& report) {
  std::vector<Path> folders{arguments.model.path};
  folders.insert(folders.end(), arguments.texts.texts.begin(), arguments.texts.texts.end());
  ingot::Tolerance tolerance = tolerance_of(arguments, false);
  tolerance.nan_matches_nan = true;  // ONNX's tests of operators expect some
  check_folders(folders, arguments.model.options, tolerance, report);
}

}  // namespace

Status execute(const CheckArguments& arguments) {
  refuse_unused_options(arguments);
  std::optional<OutputFile> record, junit;
  if (arguments.record) record.emplace(*arguments.record);
  if (arguments.junit) junit.emplace(*arguments.junit);
  if (record && arguments.expected.empty()) {
    if (holds_texts(*arguments.record)) {
      record_texts(arguments, *record);
    } else {
      const ingot::Model model = arguments.model.load();
      record_npz(model, read_inputs(arguments.inputs, model), arguments.dump, *record);
    }
    return kDone;
  }

  Report report;
  try {
    if (arguments.expected.empty()) {
      check_data_sets(arguments, report);
    } else {
      check_files(arguments, report, record ? &*record : nullptr);
    }
  } catch (const ingot::Error& error) {
    // A CI server must not find an earlier run's report.
    report.refuse(arguments.model.path, {arguments.model.path}, error.what());
  }
  report.print_summary();
  if (junit) report.write_junit(*junit);
  return report.status();
}

}  // namespace run_model
