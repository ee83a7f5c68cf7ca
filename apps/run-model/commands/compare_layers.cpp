// `compare --layers`: the error of each tensor inside the model, and the first that differs.
#include <algorithm>
#include <map>
#include <utility>

#include "commands/compare.h"
#include "commands/inner_tensors.h"
#include "io/console.h"
#include "io/tensor_files.h"
#include "io/text_source.h"

namespace run_model {
namespace {

using ingot::InnerTensor, ingot::Precision, ingot::Tracer;

// Runs one input through a tracer.
using Trace = std::function<std::vector<InnerTensor>(Tracer&)>;

struct Row {
  InnerTensor names;           // without its tensor
  std::vector<double> errors;  // for each level, the worst relative L2 of any input
  std::string fault;           // at exact, of the first input that has one
};

class LayerErrors {
 public:
  explicit LayerErrors(const CompareArguments& arguments)
      : arguments_(arguments),
        levels_(levels_of(arguments)),
        reference_(load_reference(arguments)) {
    // A changed weight may lie in any node, and a level's error arises only in those that run.
    patterns_ = arguments.dump;
    if (arguments.against && patterns_.empty()) patterns_ = {"*"};
    for (const Level& level : levels_) {
      ModelArguments model = arguments.model;
      model.options.precision = level.precision;
      tracers_.emplace_back(model.load(), patterns_);
    }
  }

  const ingot::Model& reference() const { return reference_; }

  void add(const Trace& trace) {
    std::map<std::string, ingot::Tensor> expected;
    for (size_t level = 0; level < levels_.size(); ++level) {
      const std::vector<InnerTensor> found = trace(tracers_[level]);
      if (found.empty()) return;
      if (!std::exchange(has_run_, true)) require_matches(arguments_.dump, found);
      if (level == 0) expected = references_for(found, trace);
      for (const InnerTensor& each : found) {
        if (expected.contains(each.name)) add(each, expected[each.name], level);
      }
    }
  }

  Status finish() const {
    if (!has_run_) require_matches(arguments_.dump, {});
    if (!has_run_) fail("there is no text or inner tensor to compare");
    if (rows_.empty()) fail("the two models have no tensor's name in common");
    arguments_.json ? print_json() : print_text();
    return first_fault() != nullptr ? kComparisonFailed : kDone;
  }

 private:
  static ingot::Model load_reference(const CompareArguments& arguments) {
    ModelArguments model = arguments.model;
    model.options.precision = Precision::exact;
    if (arguments.against) {
      model.path = *arguments.against;
      model.options.file.reset();
      model.options.revision.reset();
    } else {
      model.options.fusion = false;
      model.options.device = ingot::Device::cpu;
    }
    return model.load();
  }

  std::map<std::string, ingot::Tensor> references_for(const std::vector<InnerTensor>& found,
                                                      const Trace& trace) {
    std::vector<std::string> names;
    names.reserve(found.size());
    for (const InnerTensor& each : found) names.push_back(each.name);
    if (names != reference_names_) {
      reference_tracer_.emplace(reference_, names);
      reference_names_ = std::move(names);
    }
    std::map<std::string, ingot::Tensor> tensors;
    for (InnerTensor& each : trace(*reference_tracer_)) tensors[each.name] = std::move(each.tensor);
    return tensors;
  }

  void add(const InnerTensor& found, const ingot::Tensor& expected, size_t level) {
    const auto [place, is_new] = places_.try_emplace(found.name, rows_.size());
    if (is_new) {
      rows_.push_back({InnerTensor{found.name, found.node, found.operation},
                       std::vector<double>(levels_.size())});
    }
    Row& row = rows_[place->second];
    const ingot::Difference difference =
        compare(found.tensor, expected, {.promise = Precision::exact, .nan_matches_nan = true});
    row.errors[level] = std::max(row.errors[level], difference.relative_l2);
    // The other levels promise nothing of inner tensors.
    if (level == 0 && row.fault.empty()) row.fault = difference.fault.value_or("");
  }

  const Row* first_fault() const {
    const auto row =
        std::ranges::find_if(rows_, [&](const Row& each) { return !each.fault.empty(); });
    return row != rows_.end() ? &*row : nullptr;
  }

  void print_json() const {
    for (const Row& row : rows_) {
      std::string line =
          fmt::format(R"({{"tensor":{},"node":{},"operator":{})", json_string(row.names.name),
                      json_string(row.names.node), json_string(row.names.operation));
      for (size_t level = 0; level < levels_.size(); ++level) {
        line += fmt::format(",\"{}\":", levels_[level].name);
        append_json_number(line, static_cast<float>(row.errors[level]));
      }
      print_line(R"({},"differs":{}}})", line, !row.fault.empty());
    }
  }

  void print_text() const {
    std::vector<std::vector<std::string>> table(1);
    for (const Level& level : levels_) table[0].emplace_back(level.name);
    table[0].insert(table[0].end(), {"operator", "node"});
    for (const Row& row : rows_) {
      std::vector<std::string>& cells = table.emplace_back();
      for (const double error : row.errors) {
        cells.push_back(error == 0 ? "0" : fmt::format("{:.1e}", error));
      }
      cells.insert(cells.end(), {row.names.operation, row.names.node});
    }
    print_table(table);
    print("\n");
    // Two files round alike wherever they are the same, so there any error tells.
    const auto first =
        std::ranges::find_if(rows_, [](const Row& row) { return row.errors[0] > 0; });
    if (arguments_.against && first != rows_.end() && &*first != first_fault()) {
      print_line("first error, within the limit: {}", printable(describe(first->names)));
    }
    if (const Row* row = first_fault()) {
      print_line("first differs at {}: {}", printable(describe(row->names)), row->fault);
    } else {
      print_line("at exact, all {} tensors agree", rows_.size());
    }
  }

  const CompareArguments& arguments_;
  std::vector<Level> levels_;
  ingot::Model reference_;
  std::optional<Tracer> reference_tracer_;
  std::vector<std::string> patterns_, reference_names_;
  std::vector<Tracer> tracers_;  // for each level
  std::vector<Row> rows_;
  std::map<std::string, size_t> places_;  // in rows_, by the tensor's name
  bool has_run_ = false;
};

}  // namespace

Status compare_layers(const CompareArguments& arguments) {
  if (!arguments.inputs.empty()) {
    LayerErrors errors(arguments);
    const ingot::NamedTensors inputs = read_inputs(arguments.inputs, errors.reference());
    errors.add([&](Tracer& tracer) { return tracer.run(inputs); });
    return errors.finish();
  }
  TextSource source(arguments.texts);
  LayerErrors errors(arguments);
  for (Progress progress(source.total(), false); const TextBatch* batch = source.next();) {
    for (const std::string& text : batch->texts) {
      within(batch->origin,
             [&] { errors.add([&](Tracer& tracer) { return tracer.run_text(text); }); });
      progress.advance(1);
    }
  }
  return errors.finish();
}

}  // namespace run_model
