// The attention call, when each rank of a group has its share of every sequence.
#include <algorithm>
#include <bit>
#include <utility>

#include "engine/attention_call.h"
#include "runtime/error.h"

namespace ingot {
namespace {

void skip_rows(int64_t rows, std::initializer_list<OperandStrides<int64_t>*> operands) {
  for (OperandStrides<int64_t>* strides : operands) strides->offset += rows * strides->row;
}

}  // namespace

AttentionCall::Split::Split(std::shared_ptr<Group> given, StageRunner& runner, Precision precision)
    : group(std::move(given)),
      cache(group->rank(), group->size()),
      ring(*group, runner, precision) {}

void AttentionCall::run_split(const AttentionArguments& arguments) {
  Split& split = *split_;
  setting_.cached = true;
  split.group->together(terms_of(arguments), [&] { add_up_lengths(arguments); });

  for (int64_t b = 0; b < arguments.batch; ++b) {
    const auto [queries, keys] = split.lengths[b];
    if (!arguments.replicated) {
      require_share(queries_.length(b), queries, "queries", b);
      require_share(keys_.length(b), keys, "keys", b);
    }
    parts_[b].problem.keys = keys;
    if (!arguments.ids.empty()) parts_[b].problem.keys += split.cache.length(arguments.ids[b]);
  }
  // A table for all the queries would pass as one that is larger than it needs to be.
  const int64_t own_rows = std::max({queries_.padded(), queries_.longest(), int64_t{1}});
  const int64_t rows = std::max(arguments.bias.shape[2], arguments.mask.shape[2]);
  if (!arguments.replicated && rows > own_rows) {
    fail("expected a bias or a mask to have rows for this rank's {} queries, found {}", own_rows,
         rows);
  }
  place_score_arrays(arguments);

  split.group->together({}, [&] {
    cut_parts(arguments);
    place_transformed_heads();
    run_stages();
    for (size_t i = 0; i < parts_.size(); ++i) {
      split.work.pieces[i].problem = parts_[i].problem;
      split.work.pieces[i].operands = parts_[i].operands;
    }
    split.ring.run(split.work);
    for (SplitSequence& sequence : split.uncached) split.cache.clear(sequence);
  });
}

Terms AttentionCall::terms_of(const AttentionArguments& arguments) const {
  const AttentionProblem problem = rule_.problem(0, 0, rule_.diagonal(0, 1, 0));
  Terms terms;
  terms.add(problem.heads, problem.kv_heads, problem.head_size, problem.value_size,
            problem.band_low, problem.band_high, std::bit_cast<int32_t>(problem.rule.scale),
            std::bit_cast<int32_t>(problem.rule.softcap), rule_.precision);
  terms.add(arguments.batch, arguments.replicated).add_all(arguments.starts);
  for (const int64_t id : arguments.ids) terms.add(id, split_->cache.length(id));
  for (int64_t b = 0; arguments.replicated && b < arguments.batch; ++b) {
    terms.add(queries_.length(b), keys_.length(b));
  }
  return terms;
}

void AttentionCall::add_up_lengths(const AttentionArguments& arguments) {
  std::vector<Split::Lengths>& lengths = split_->lengths;
  lengths.clear();
  for (int64_t b = 0; b < arguments.batch; ++b) {
    lengths.push_back({queries_.length(b), keys_.length(b)});
  }
  if (arguments.replicated) return;
  const std::span bytes = split_->group->gather(std::as_bytes(std::span(lengths)));
  const auto* next = reinterpret_cast<const Split::Lengths*>(bytes.data());
  std::ranges::fill(lengths, Split::Lengths{});
  for (int rank = 0; rank < split_->group->size(); ++rank) {
    for (Split::Lengths& sum : lengths) {
      sum = {sum.queries + next->queries, sum.keys + next->keys};
      ++next;
    }
  }
}

void AttentionCall::require_share(int64_t own, int64_t total, std::string_view what,
                                  int64_t sequence) const {
  const Group& group = *split_->group;
  require_between(total, 0, kMostPositions, "a length");
  const auto [early, late] = Deal{total, group.size()}.share(group.rank());
  if (own != early.size() + late.size()) {
    fail("sequence {}: expected this rank's share of {} {}, which is {}, found {}", sequence, total,
         what, early.size() + late.size(), own);
  }
}

// Each sequence's part becomes one for each of this rank's chunks, and the cache is extended.
void AttentionCall::cut_parts(const AttentionArguments& arguments) {
  Split& split = *split_;
  RingWork& work = split.work;
  const int own_rank = split.group->rank();
  work.kv_heads = rule_.value.heads;
  work.head_size = rule_.key.shape().size;
  work.value_size = rule_.value.size;
  work.replicated = arguments.replicated;
  work.sequences.clear();
  work.pieces.clear();
  if (arguments.ids.empty()) split.uncached.resize(arguments.batch);

  for (int64_t b = 0; b < arguments.batch; ++b) {
    SplitSequence& sequence =
        arguments.ids.empty() ? split.uncached[b] : split.cache.sequence(arguments.ids[b]);
    const Split::Lengths total = split.lengths[b];
    const int64_t past = sequence.length();
    const int64_t start = first_position(arguments.starts, b);
    const int64_t diagonal = rule_.diagonal(total.queries, past + total.keys, past);
    work.sequences.push_back({&sequence, rule_.problem(0, 0, diagonal).first_key(0)});

    Part rest = parts_[b];  // from this rank's next row on
    const int64_t padding = std::exchange(rest.padding, 0);
    const auto add_chunk = [&](Interval queries, Interval keys, int keeper) {
      const int64_t slot = split.cache.extend(sequence, keeper, keys.size());
      if (keeper != own_rank && !arguments.replicated) return;
      const int64_t stored = keeper == own_rank ? keys.size() : 0;
      work.pieces.push_back(
          {.sequence = static_cast<size_t>(b), .new_slots = {slot, slot + stored}});
      Part& part = parts_.emplace_back(rest);
      part.backend = cpu::AttentionBackend::tiled;
      part.operands.diagonal = diagonal + queries.begin;
      const AttentionProblem banded = rule_.problem(0, 0, part.operands.diagonal);
      part.problem.band_low = banded.band_low;
      part.problem.band_high = banded.band_high;
      part.problem.queries = part.query_rows.count = queries.size();
      part.query_rows.first_position = start + part.operands.diagonal;
      part.key_rows.count = stored;
      part.key_rows.first_position = start + past + keys.begin;
      skip_rows(keys.size(), {&rest.key_rows.from_strides, &rest.problem.value});
      skip_rows(queries.size(),
                {&rest.query_rows.from_strides, &rest.problem.bias, &rest.operands.visible_strides,
                 &rest.operands.result_strides, &rest.operands.log_sum_exp_strides});
    };
    if (arguments.replicated) {
      add_chunk({0, total.queries}, {0, total.keys}, sequence.next_keeper());
    } else {
      const Deal queries{total.queries, split.group->size()};
      const Deal keys{total.keys, split.group->size()};
      for (int index = 0; index < keys.chunks(); ++index) {
        add_chunk(queries.chunk(index), keys.chunk(index), keys.rank_of(index));
      }
    }
    parts_.back().padding = padding;
  }
  parts_.erase(parts_.begin(), parts_.begin() + arguments.batch);
}

}  // namespace ingot
