// Counts the work of an evaluation before any of it is done.
#include "fusion/folding_budget.h"

#include <algorithm>
#include <unordered_map>

#include "ops/work.h"
#include "runtime/error.h"

namespace ingot {
namespace {

// While a graph is built, and when it is compiled. The second fits a mask of 8,192 positions, and
// the unpacking of 2-bit weights.
constexpr double kEarlyWork = 0x1p24, kEarlyWorkPerByte = 16;
constexpr double kLateWork = 0x1p29, kLateWorkPerByte = 256;

// Each reader of a static value goes through all the nodes behind it.
double work_to_visit(size_t nodes) {
  constexpr size_t kFreeNodes = 32;
  constexpr double kWorkPerNode = 1024;
  return kWorkPerNode * static_cast<double>(nodes - std::min(nodes, kFreeNodes));
}

double elements_of(Value node) { return static_cast<double>(node->count().constant_term()); }

// It may stop counting beyond `enough`.
double work_to_evaluate(const Values& nodes, double enough) {
  const Sequence no_sizes{};
  double work = 0;
  for (const Value node : nodes) {
    if (!node->op) continue;
    const double elements = elements_of(node);
    if (work + elements > enough) return work + elements;
    work += std::max(elements, work_of(node, {&no_sizes, 1}).operations);
  }
  return work;
}

[[noreturn]] void fail_beyond(double limit) {
  fail("constant folding is over the limit of {:.0f} operations for a file of this size", limit);
}

}  // namespace

double FoldingBudget::allowance() const { return kEarlyWork + kEarlyWorkPerByte * file_bytes_; }

bool FoldingBudget::try_to_spend_on(Value value) {
  if (spent_ >= allowance()) return false;
  const Values nodes = ancestors({value});
  spent_ += work_to_visit(nodes.size());
  const double work = work_to_evaluate(nodes, allowance() - spent_);
  if (spent_ + work > allowance()) return false;
  spent_ += work;
  return true;
}

void FoldingBudget::spend_on(Value value) {
  if (value->is_constant()) return;
  const Values nodes = ancestors({value});
  spend(work_to_visit(nodes.size()) + work_to_evaluate(nodes, 2 * allowance()));
}

void FoldingBudget::spend(double work) {
  spent_ += work;
  if (spent_ > 2 * allowance()) fail_beyond(2 * allowance());
}

void FoldingBudget::check_the_rest(const Graph& graph) const {
  const double limit = kLateWork + kLateWorkPerByte * file_bytes_;
  double work = 0;
  std::unordered_map<Value, double> visits;
  const auto read = [&](Value value) {
    if (!value->is_static) return;
    const auto [known, is_new] = visits.try_emplace(value);
    if (is_new && value->op) {
      const Values nodes = ancestors({value});
      known->second = work_to_visit(nodes.size());
      work += work_to_evaluate(nodes, limit - work);
    } else if (is_new) {
      work += elements_of(value);  // any number of constants may share the same bytes
    }
    work += known->second;
    if (work <= limit) return;
    in_context([&] { return value->describe(); }, [&] { fail_beyond(limit); });
  };
  for (const Value node : graph.nodes()) {
    if (!node->is_static) std::ranges::for_each(node->inputs, read);
  }
  std::ranges::for_each(graph.outputs, read);
}

}  // namespace ingot
