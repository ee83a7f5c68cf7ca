// Walks a graph, chooses each node's lowering, and keeps track of the buffers.
#include "ops/cuda/planner.h"

#include <algorithm>
#include <limits>

#include "ops/movement.h"
#include "runtime/error.h"

namespace ingot::cuda {
namespace {

std::string lower_operator(Planner& planner, Value node) {
  std::string reason = "no CUDA kernel";
  try {
    for (const auto lowering : {lower_linear, lower_norm, lower_product, lower_attention,
                                lower_row_sum, lower_indexing, lower_lines, lower_map}) {
      if (const Lowered name = lowering(planner, node)) return *name;
    }
  } catch (const NoKernel& refusal) {
    reason += " for " + refusal.reason;
  }
  lower_on_host(planner, node);
  return "reference on the CPU: " + reason;
}

}  // namespace

Plan make_plan(const Graph& graph, std::span<const Arithmetic> arithmetic, Weights& weights) {
  return Planner(graph, arithmetic, weights).finish();
}

Planner::Planner(const Graph& graph, std::span<const Arithmetic> arithmetic, Weights& weights)
    : graph_(graph),
      arithmetic_(arithmetic),
      weights_(weights),
      use_counts_(graph.use_counts()),
      states_(graph.nodes().size()) {
  plan_.graph = &graph;
  plan_.kernels.resize(graph.nodes().size());
  for (const Value node : graph.nodes()) {
    if (is_reshape(node)) continue;
    for (const Value input : node->inputs) {
      Value& first = states_[without_reshape(input)->id].first_reader;
      if (first == nullptr) first = node;
    }
  }
}

Plan Planner::finish() && {
  for (const Value output : graph_.outputs) {
    plan_.outputs.push_back(read_each(output, output->type));
    plan_.buffers[plan_.outputs.back()].place = Buffer::Place::output;
  }
  for (auto place = graph_.nodes().rbegin(); place != graph_.nodes().rend(); ++place) {
    current_ = *place;
    in_context([&] { return current_->describe(); }, [&] { lower(current_); });
    std::move(current_steps_.rbegin(), current_steps_.rend(), std::back_inserter(plan_.steps));
    current_steps_.clear();
  }
  std::ranges::reverse(plan_.steps);
  for (const Value input : graph_.inputs()) {
    plan_.inputs.push_back(states_[input->id].own);
    if (plan_.inputs.back() != kNoBuffer)
      plan_.buffers[plan_.inputs.back()].place = Buffer::Place::input;
  }
  std::vector<BufferLifetime> lifetimes;
  for (BufferId id = 0; id < std::ssize(plan_.buffers); ++id) {
    if (plan_.buffers[id].place != Buffer::Place::arena) continue;
    plan_.arena_buffers.push_back(id);
    lifetimes.push_back(plan_.buffers[id].lifetime);
  }
  plan_.memory = MemoryPlan(lifetimes);
  return std::move(plan_);
}

void Planner::lower(Value node) {
  State& state = states_[node->id];
  std::string& kernel = plan_.kernels[node->id];
  if (!state.is_read && state.halves == kNoBuffer && state.follower == nullptr) {
    if (!node->op) return;
    kernel = node->is_static ? "ahead of time" : is_reshape(node) ? "alias" : "part of its reader";
    return;
  }
  if (node->is_static) {
    add_copy(*this, node, read(node), write_either(node));
    kernel = "ahead of time";
  } else if (node->op) {
    kernel = lower_operator(*this, node);
  }
  const Value input = node->inputs.empty() ? nullptr : without_reshape(node->inputs[0]);
  const bool is_follower = input != nullptr && follower(input) == node;
  if (state.halves != kNoBuffer && !state.halves_written && !is_follower) {
    add_copy(*this, node, write(node), write_halves(node));
  }
}

Positions Planner::positions(const View& view) {
  const Axis factors = view.flattened();
  if (std::ssize(factors) > Positions::kMaxDigits) {
    throw NoKernel{std::format("more than {} independent axes", Positions::kMaxDigits)};
  }
  Positions positions{.offset = size(view.offset)};
  for (auto factor = factors.rbegin(); factor != factors.rend(); ++factor) {
    positions.digits[positions.digit_count++] = {size(factor->extent), size(factor->stride)};
  }
  return positions;
}

BufferId Planner::add_buffer(const Dim& count, DType type) {
  const size_t typical_bytes = std::max<int64_t>(graph_.facts.example(count), 1) * size_of(type);
  plan_.buffers.push_back({.place = Buffer::Place::arena,
                           .type = type,
                           .start = total(count),
                           .lifetime = {std::numeric_limits<int>::max(), 0, typical_bytes}});
  return std::ssize(plan_.buffers) - 1;
}

BufferId Planner::add_weights(Weights::Handle handle, DType type) {
  if (!handle) return kNoBuffer;
  plan_.buffers.push_back(
      {.place = Buffer::Place::weights, .type = type, .weights = std::move(handle)});
  return std::ssize(plan_.buffers) - 1;
}

BufferId Planner::touch(BufferId id) {
  if (id == kNoBuffer || current_ == nullptr) return id;
  BufferLifetime& lifetime = plan_.buffers[id].lifetime;
  lifetime.first_step = std::min(lifetime.first_step, current_->id);
  lifetime.last_step = std::max(lifetime.last_step, current_->id);
  return id;
}

BufferId Planner::read(Value value) {
  value = without_reshape(value);
  if (!value->is_static) return read_each(value, value->type);
  BufferId& id = states_[value->id].weights;
  if (id == kNoBuffer) id = add_weights(weights_.plain(value), value->type);
  return id;
}

BufferId Planner::read_each(Value value, DType type) {
  value = without_reshape(value);
  if (type == value->type) {
    states_[value->id].is_read = true;
    return write(value);
  }
  BufferId& id = states_[value->id].halves;
  if (id == kNoBuffer) id = add_buffer(value->count(), type);
  plan_.buffers[id].narrowed_for.push_back(current_);
  return touch(id);
}

BufferId Planner::packed(Value value, DType type) {
  return add_weights(weights_.packed(value, type), type);
}

BufferId Planner::write(Value value) {
  BufferId& id = states_[value->id].own;
  if (id == kNoBuffer) id = add_buffer(value->count(), value->type);
  return touch(id);
}

BufferId Planner::write_halves(Value value) {
  states_[value->id].halves_written = true;
  return touch(states_[value->id].halves);
}

BufferId Planner::write_either(Value value) {
  return is_read(value) ? write(value) : write_halves(value);
}

BufferId Planner::scratch(const Dim& count, DType type) {
  const BufferId id = add_buffer(count, type);
  if (type == DType::f16) plan_.buffers[id].narrowed_for = {current_};
  return touch(id);
}

void Planner::add_step(Enqueue enqueue) {
  current_steps_.push_back({current_, std::move(enqueue)});
}

}  // namespace ingot::cuda
