// A chunk runs as a sequence of the ordinary plan, whose past is its first position. So token-wise
// operators need nothing new, and only Attention looks beyond the rank.
#include "engine/split_session.h"

#include <algorithm>

#include "ops/attention.h"
#include "ops/transformer_layers.h"
#include "runtime/error.h"

namespace ingot {

SplitSession::SplitSession(std::shared_ptr<Group> group, const TokenModel& model,
                           Executor& executor)
    : group_(std::move(group)),
      model_(model),
      executor_(executor),
      cache_(group_->rank(), group_->size()),
      runner_(executor.model().host_threads()),
      ring_(*group_, runner_, executor.model().options().backend.precision) {
  const ModelOptions& options = executor.model().options();
  if (options.device != Device::cpu) fail("context parallelism runs only on the CPU");
  if (!options.fusion) fail("context parallelism needs fusion, which finds the attention");
}

void SplitSession::require_splittable(const TokenPlan& plan) const {
  const auto refuse = [&](std::string_view reason) {
    fail("{}: cannot split a text between ranks: {}", executor_.model().path().string(), reason);
  };
  if (plan.cache_refusal) refuse("the model has no cache: " + *plan.cache_refusal);
  if (rounds_activations(plan.graph)) {
    refuse("the file quantises activations over all its tokens at once; use the unquantised file");
  }
}

void SplitSession::run(const TokenJob& job, std::span<const TokenRequest> requests,
                       std::vector<std::byte>& results, std::vector<size_t>& starts) {
  const auto plan = model_.plan(job);
  const Value output = plan->graph.outputs[0];
  const int64_t row_bytes = plan->graph.facts.example(output->shape.back()) * size_of(output->type);
  const auto run_all = [&] {
    cut(requests, row_bytes, starts);
    if (results.size() < starts.back()) results.resize(starts.back());
    work_.replicated = false;
    run_pieces(job, dealt_, results.data());
    work_.replicated = true;
    run_pieces(job, single_, results.data());
  };
  group_->together(terms_of(job, *plan, requests).add(row_bytes), std::cref(run_all));
}

Terms SplitSession::terms_of(const TokenJob& job, const TokenPlan& plan,
                             std::span<const TokenRequest> requests) const {
  Terms terms;
  terms.add(job.readout, executor_.model().options().backend.precision, plan.graph.nodes().size());
  for (const Value node : plan.graph.nodes()) {
    if (const auto* op = node->as<Attention>()) {
      terms.add(op->heads, op->kv_heads, op->head_size, op->value_size);
    }
  }
  for (const TokenRequest& request : requests) {
    terms.add_all(request.ids).add_all(request.rows).add(request.past, request.pages[0]);
  }
  return terms;
}

void SplitSession::cut(std::span<const TokenRequest> requests, int64_t row_bytes,
                       std::vector<size_t>& starts) {
  dealt_.clear();
  single_.clear();
  rows_.clear();
  for (const TokenRequest& request : requests) {
    rows_.insert(rows_.end(), request.rows.begin(), request.rows.end());
  }
  starts.assign(1, 0);
  auto row = rows_.begin();
  const auto result_at = [&](auto place) { return (place - rows_.begin()) * row_bytes; };
  for (const TokenRequest& request : requests) {
    SplitSequence& sequence = cache_.sequence(request.pages[0]);
    const auto last_row = row + std::ssize(request.rows);
    const auto piece_of = [&](Interval tokens, int rank) {
      const auto first = row;
      for (; row != last_row && *row < tokens.end; ++row) *row -= tokens.begin;
      return Piece{&sequence,
                   {.ids = request.ids.subspan(tokens.begin, tokens.size()),
                    .rows = {first, row},
                    .past = request.past + tokens.begin},
                   rank,
                   {result_at(first), result_at(row)}};
    };
    const Deal deal{std::ssize(request.ids), group_->size()};
    if (deal.length == 1) single_.push_back(piece_of({0, 1}, sequence.next_keeper()));
    for (int index = 0; deal.length > 1 && index < deal.chunks(); ++index) {
      const Interval tokens = deal.chunk(index);
      if (tokens.size() > 0) dealt_.push_back(piece_of(tokens, deal.rank_of(index)));
    }
    starts.push_back(result_at(row));
  }
}

// A pass is the neighbouring pieces that one plan accepts, which is nearly always all.
void SplitSession::run_pieces(const TokenJob& job, std::span<Piece> pieces, std::byte* results) {
  while (!pieces.empty()) {
    const auto plan = model_.plan(job, TokenPlan::sizes_of(pieces[0].request));
    if (plan->cache_refusal) require_splittable(*plan);
    int64_t count = 1;
    while (count < std::ssize(pieces) &&
           plan->graph.facts.hold(TokenPlan::sizes_of(pieces[count].request))) {
      ++count;
    }
    // Which other plan a rank finds may depend on what its model has run before.
    if (!plan->ordinary) count = group_->least({}, count);
    pass_ = pieces.first(count);
    run_pass(plan, results);
    pieces = pieces.subspan(count);
  }
}

bool SplitSession::runs_here(const Piece& piece) const {
  return work_.replicated || piece.rank == group_->rank();
}

void SplitSession::run_pass(const std::shared_ptr<const TokenPlan>& plan, std::byte* results) {
  own_requests_.clear();
  size_t own_bytes = 0;
  for (Piece& piece : pass_) {
    const int64_t count = std::ssize(piece.request.ids);
    const int64_t slot = cache_.extend(*piece.sequence, piece.rank, count);
    piece.slots = {slot, slot + count};
    if (!runs_here(piece)) continue;
    own_requests_.push_back(piece.request);
    own_bytes += piece.result.size();
  }
  if (own_results_.size() < own_bytes) own_results_.resize(own_bytes);

  if (own_requests_.empty()) {
    // Without tokens, a rank still has keys to give and to pass on.
    for (const Value node : plan->graph.nodes()) {
      if (node->as<Attention>() != nullptr && !node->is_static) attend(node, nullptr);
    }
  } else {
    Batch batch = batch_.assemble(*plan, own_requests_, own_results_.data());
    batch.delegate = this;
    executor_.run(plan, batch);
  }

  const std::byte* own = own_results_.data();
  for (const Piece& piece : pass_) {
    const std::span result(results + piece.result.begin, piece.result.size());
    if (runs_here(piece)) {
      std::copy_n(own, result.size(), result.data());
      own += result.size();
    }
    if (!work_.replicated) group_->broadcast(result, piece.rank);
  }
}

void SplitSession::attend(Value node, const Frame* frame) {
  const Attention& op = *node->as<Attention>();
  work_.layer = *op.cache_layer;
  work_.kv_heads = op.kv_heads;
  work_.head_size = op.head_size;
  work_.value_size = op.value_size;
  work_.sequences.clear();
  work_.pieces.clear();
  for (const Piece& piece : pass_) {
    const AttentionProblem problem = op.bind(TokenPlan::sizes_of(piece.request));
    const int64_t count = piece.slots.size();
    if (problem.queries != count || problem.keys != piece.request.past + count) {
      fail("{}: cannot split {} queries and {} keys, which are not the text's {} and {}",
           node->describe(), problem.queries, problem.keys, count, piece.request.past + count);
    }
    if (work_.sequences.empty() || work_.sequences.back().cache != piece.sequence) {
      work_.sequences.push_back({piece.sequence, problem.keys});
    }
    int64_t& first_seen = work_.sequences.back().first_seen;
    first_seen = std::min(first_seen, problem.first_key(0));
    if (frame == nullptr || !runs_here(piece)) continue;
    const size_t own = work_.pieces.size();
    const auto input = [&](size_t index) { return frame->at<float>(node->inputs[index], own); };
    work_.pieces.push_back({work_.sequences.size() - 1, problem,
                            op.operands_of(problem, input, frame->at<float>(node, own)),
                            piece.rank == group_->rank() ? piece.slots : Interval{}});
  }
  ring_.run(work_);
}

}  // namespace ingot
