// Lowers Gather and Scatter, and the sums of embeddings that they begin.
#include "ops/cuda/kernels/indexing.h"
#include "ops/cuda/planner.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot::cuda {
namespace {

bool is_addition(Value node) {
  const auto* op = node->as<Elementwise>();
  return op != nullptr && op->function == Function::add;
}

// Gathers whole rows of `width` elements.
bool gathers_rows(Value node, const Dim& width) {
  const auto* op = node->as<Gather>();
  if (op == nullptr || node->is_static || node->inputs.size() != 2) return false;
  const std::span<const Dim> table = node->inputs[0]->shape;
  return product(table.first(op->axis)) == 1 && product(table.subspan(op->axis + 1)) == width;
}

struct RowTerm {
  Value table, indices = nullptr, gather = nullptr;
  Dim offset, row_stride, table_rows;
};

// One operand of an addition whose result is `sum`.
std::optional<RowTerm> row_term(Value operand, Value sum) {
  const Dim& width = sum->shape.back();
  const bool one_row =
      operand->count() == width && operand->rank() > 0 && operand->shape.back() == width;
  if (operand->count() != sum->count() && !one_row) return {};
  const Value node = without_reshape(operand);
  RowTerm term{.table = node, .row_stride = operand->count() == sum->count() ? width : 0};
  const auto* view = node->as<ViewOp>();
  if (gathers_rows(node, width) && term.row_stride == width) {
    const Value table = node->inputs[0];
    term = {table, node->inputs[1], node, 0, width, table->shape[node->as<Gather>()->axis]};
  } else if (view != nullptr && !node->is_static && view->view.is_contiguous() &&
             view->view.offset.divide_exactly(kChunk) &&
             node->inputs[0]->count().divide_exactly(kChunk)) {
    term.table = node->inputs[0];
    term.offset = view->view.offset;
  }
  return term;
}

// The terms of a chain of additions, in the order in which they are added.
std::vector<RowTerm> row_terms(const Planner& planner, Value sum) {
  std::vector<RowTerm> terms;
  Value chain = sum;
  while (is_addition(chain) && std::ssize(terms) + 2 <= RowSum::kMaxTerms) {
    if (chain != sum && (planner.use_count(chain) > 1 || chain->is_static)) break;
    const int left = is_addition(chain->inputs[1]) ? 1 : 0;
    const std::optional<RowTerm> last = row_term(chain->inputs[1 - left], sum);
    if (!last || !row_term(chain->inputs[left], sum)) break;
    terms.insert(terms.begin(), *last);
    chain = chain->inputs[left];
  }
  if (chain == sum && !gathers_rows(sum, sum->shape.back())) return {};
  terms.insert(terms.begin(), *row_term(chain, sum));
  return terms;
}

struct IndexingStep {
  Indexing job;
  BufferId indexed, picked;
  std::vector<BufferId> indices;

  Indexing in(const Frame& frame) const {
    Indexing bound = job;
    bound.indexed = frame.operand(indexed);
    bound.picked = frame.operand(picked);
    if (job.combine == Function::cast) {
      bound.indexed = as_bits(bound.indexed);
      bound.picked = as_bits(bound.picked);
    }
    for (size_t i = 0; i < indices.size(); ++i)
      bound.axes[i].indices.operand = frame.operand(indices[i]);
    bound.site.fault = frame.fault;
    return bound;
  }
};

IndexingStep plan_indexing(Planner& planner, Value node, Value picked, int axis,
                           std::span<const Value> indices) {
  if (std::ssize(indices) > Indexing::kMaxAxes) {
    throw NoKernel{"more than " + std::to_string(Indexing::kMaxAxes) + " indexed axes"};
  }
  const std::span<const Dim> shape = node->inputs[0]->shape;
  const auto inner = shape.subspan(axis + indices.size());
  const Shape picks(picked->shape.begin() + axis, picked->shape.end() - std::ssize(inner));
  IndexingStep step{{.outer = planner.size(product(shape.first(axis))),
                     .picks = planner.size(product(picks)),
                     .inner = planner.size(product(inner)),
                     .axis_count = static_cast<int>(indices.size()),
                     .site = {.node = node->id}}};
  for (size_t i = 0; i < indices.size(); ++i) {
    step.job.axes[i] = {{.positions = planner.positions(View::broadcast(indices[i]->shape, picks))},
                        planner.size(shape[axis + i])};
  }
  for (const Value index : indices) step.indices.push_back(planner.read(index));
  return step;
}

void lower_gather(Planner& planner, Value node, const Gather& op) {
  IndexingStep step =
      plan_indexing(planner, node, node, op.axis, std::span(node->inputs).subspan(1));
  step.indexed = planner.read(node->inputs[0]);
  step.picked = planner.write(node);
  planner.add_step([step, count = planner.size(node->count())](const Frame& frame) {
    launch_gather(frame.queue, step.in(frame), frame.sizes.bound(count));
  });
}

void lower_scatter(Planner& planner, Value node, const Scatter& op) {
  if (op.combine != Scatter::Combine::replace) require_kernel_type(node->type);
  const Value updates = node->inputs[1];
  IndexingStep step =
      plan_indexing(planner, node, updates, op.axis, std::span(node->inputs).subspan(2));
  step.job.combine = op.function();
  step.indexed = planner.write(node);
  step.picked = planner.read(updates);
  add_copy(planner, node, planner.read(node->inputs[0]), step.indexed);
  planner.add_step([step](const Frame& frame) {
    launch_scatter(frame.queue, step.in(frame),
                   frame.sizes.bound(step.job.outer) * frame.sizes.bound(step.job.inner));
  });
}

}  // namespace

Lowered lower_row_sum(Planner& planner, Value node) {
  if (node->type != DType::f32 || node->shape.empty() || !node->shape.back().is_constant())
    return {};
  const int64_t width = node->shape.back().constant_term();
  if (width == 0 || width % kChunk != 0 || width > INT32_MAX) return {};
  const std::vector<RowTerm> terms = row_terms(planner, node);
  if (terms.empty()) return {};

  RowSum job{.rows = planner.size(*node->count().divide_exactly(width)),
             .width = static_cast<int>(width)};
  std::vector<std::pair<BufferId, BufferId>> buffers;
  for (const RowTerm& term : terms) {
    job.terms[job.term_count++] = {.offset = planner.size(term.offset),
                                   .row_stride = planner.size(term.row_stride),
                                   .table_rows = planner.size(term.table_rows),
                                   .site = {.node = term.gather == nullptr ? 0 : term.gather->id}};
    buffers.emplace_back(planner.read(term.table),
                         term.indices == nullptr ? kNoBuffer : planner.read(term.indices));
  }
  planner.add_step([job, buffers, result = planner.write_either(node)](const Frame& frame) {
    RowSum bound = job;
    for (int i = 0; i < job.term_count; ++i) {
      bound.terms[i].table = frame.operand(buffers[i].first);
      bound.terms[i].indices = frame.operand(buffers[i].second);
      bound.terms[i].site.fault = frame.fault;
    }
    bound.result = frame.operand(result);
    launch(frame.queue, bound, frame.sizes.bound(job.rows));
  });
  return "sum_rows";
}

Lowered lower_indexing(Planner& planner, Value node) {
  if (const auto* gather = node->as<Gather>()) {
    lower_gather(planner, node, *gather);
    return "gather_elements";
  }
  if (const auto* scatter = node->as<Scatter>()) {
    lower_scatter(planner, node, *scatter);
    return "scatter_elements";
  }
  return {};
}

}  // namespace ingot::cuda
