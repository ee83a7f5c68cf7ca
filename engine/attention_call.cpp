// Describes each sequence of a call to the CPU's attention tiles, and runs their stages.
#include "engine/attention_call.h"

#include <algorithm>

#include "runtime/error.h"

namespace ingot {
namespace {

using cpu::AttentionStage;
using cpu::AttentionTiles;

// The last two axes may be larger than they need to be, as a table for the longest length is.
OperandStrides<int64_t> broadcast_strides(const std::array<int64_t, 4>& shape,
                                          const std::array<int64_t, 4>& needed,
                                          std::string_view what) {
  in_context([&] { return what; }, [&] { element_count(shape); });
  std::array<int64_t, 4> strides{};
  int64_t step = 1;
  for (int axis = 3; axis >= 0; step *= shape[axis--]) {
    if (shape[axis] == 1) continue;
    if (axis < 2 ? shape[axis] != needed[axis] : shape[axis] < needed[axis]) {
      fail("{}: expected a shape that broadcasts to {}, found {}", what, to_string(needed),
           to_string(shape));
    }
    strides[axis] = step;
  }
  return {0, strides[0], strides[1], strides[2], strides[3]};
}

OperandStrides<int64_t> of_sequence(OperandStrides<int64_t> strides, int64_t sequence) {
  strides.offset = sequence * strides.batch;
  return strides;
}

}  // namespace

AttentionCall::AttentionCall(const AttentionOptions& options, std::shared_ptr<Group> group)
    : rule_(options),
      runner_(group && options.device.threads == 0 ? group->threads() : options.device.threads) {
  if (!group) return;
  if (!options.backend.empty() && options.backend != "auto") {
    fail("expected the backend auto with a group, found \"{}\"", options.backend);
  }
  split_ = std::make_unique<Split>(std::move(group), runner_, rule_.precision);
}

void AttentionCall::run(const AttentionArguments& arguments) {
  finished_parts_ = 0;
  queries_.set(arguments.batch, arguments.queries, "the queries");
  keys_.set(arguments.batch, arguments.keys, "the keys");
  setting_ = {rule_.precision, !arguments.cache.empty(), runner_.threads(), arguments.batch};
  place_heads(arguments);
  if (split_) {
    run_split(arguments);
  } else {
    place_score_arrays(arguments);
    choose_backends(arguments.cache);
    place_transformed_heads();
    run_stages();
  }
  finished_parts_ = arguments.batch;
}

AttentionChoice AttentionCall::choice(size_t sequence) const {
  if (sequence >= finished_parts_) {
    fail("the latest call ran {} sequences, and has no number {}", finished_parts_, sequence);
  }
  const Part& part = parts_[sequence];
  return {name_of(part.backend), part.backend == cpu::AttentionBackend::reference
                                     ? "f64"
                                     : name_of(choose_arithmetic(part.problem, setting_))};
}

void AttentionCall::place_heads(const AttentionArguments& arguments) {
  const HeadPlacement query(arguments.query, queries_, rule_.query.shape(), "Q");
  const HeadPlacement key(arguments.key, keys_, rule_.key.shape(), "K");
  const HeadPlacement value(arguments.value, keys_, rule_.value, "V");
  const HeadPlacement result(arguments.result, queries_, rule_.result(), "the result");
  parts_.clear();
  for (int64_t b = 0; b < arguments.batch; ++b) {
    const CachedSequence past = setting_.cached ? arguments.cache[b] : CachedSequence{};
    const int64_t queries = queries_.length(b);
    const int64_t keys = past.keys + keys_.length(b);
    const int64_t diagonal = rule_.diagonal(queries, keys, past.queries);
    const int64_t start = first_position(arguments.starts, b);
    Part& part =
        parts_.emplace_back(rule_.problem(queries, keys, diagonal), rule_.operands(diagonal));
    part.query_rows = {queries, start + diagonal, arguments.query.data.data(), query.of(b)};
    part.key_rows = {keys_.length(b), start + past.keys, arguments.key.data.data(), key.of(b)};
    part.problem.value = value.of(b);
    part.operands.value = arguments.value.data.data();
    part.operands.result = arguments.result.data.data();
    part.operands.result_strides = result.of(b);
    part.padding = result.room(b) - queries;
  }
  if (arguments.log_sum_exp.empty()) return;
  const HeadArray<float> sums =
      arguments.result.layout == HeadLayout::thd
          ? HeadArray<float>{arguments.log_sum_exp, HeadLayout::thd, {0, 1, queries_.tokens()}}
          : HeadArray<float>{arguments.log_sum_exp, HeadLayout::bhsd};
  const HeadPlacement placement(sums, queries_, {rule_.result().heads, 1}, "the log-sum-exp");
  for (int64_t b = 0; b < arguments.batch; ++b) {
    parts_[b].operands.log_sum_exp = sums.data.data();
    parts_[b].operands.log_sum_exp_strides = placement.of(b);
  }
}

void AttentionCall::place_score_arrays(const AttentionArguments& arguments) {
  std::array<int64_t, 4> needed{arguments.batch, rule_.result().heads, queries_.longest(), 0};
  for (const Part& part : parts_) needed[3] = std::max(needed[3], part.problem.keys);
  const auto strides_of = [&](const auto& array, std::string_view what) {
    return array.data ? broadcast_strides(array.shape, needed, what) : OperandStrides<int64_t>{};
  };
  const OperandStrides<int64_t> bias = strides_of(arguments.bias, "the bias");
  const OperandStrides<int64_t> mask = strides_of(arguments.mask, "the mask");
  for (int64_t b = 0; b < arguments.batch; ++b) {
    Part& part = parts_[b];
    part.problem.has_bias = arguments.bias.data != nullptr;
    part.problem.bias = of_sequence(bias, b);
    part.operands.bias = arguments.bias.data;
    part.operands.visible = arguments.mask.data;
    part.operands.visible_strides = of_sequence(mask, b);
  }
}

void AttentionCall::choose_backends(std::span<const CachedSequence> cache) {
  int64_t shared = 0;
  for (size_t b = 0; b < parts_.size(); ++b) {
    Part& part = parts_[b];
    part.backend = rule_.backend_for(part.problem, setting_);
    const AttentionTiles tiles = tiles_of(part);
    part.shared = {shared, shared + static_cast<int64_t>(tiles.shared_bytes())};
    shared = part.shared.end;
    if (setting_.cached) runner_.cache().reserve(0, tiles.page_words(), cache[b].pages);
  }
  // The table of pages moves as it grows.
  for (size_t b = 0; b < cache.size(); ++b) {
    parts_[b].cache = {runner_.cache().of_layer(0), cache[b].pages.data()};
  }
}

// A copy holds each head's positions together, as the tiles read them.
void AttentionCall::place_transformed_heads() {
  int64_t floats = 0;
  const auto make_room = [&](const HeadTransform& transform, HeadRows& rows) {
    if (!transform.changes_heads()) return rows.from_strides;
    const auto [heads, size] = transform.shape();
    rows.to_strides = {floats, 0, rows.count * size, size, 1};
    floats += round_up(element_count(std::array{heads, rows.count, size}), cpu::kLineWords);
    return rows.to_strides;
  };
  for (Part& part : parts_) {
    part.problem.query = make_room(rule_.query, part.query_rows);
    part.problem.key = make_room(rule_.key, part.key_rows);
  }
  transformed_.reserve(floats * sizeof(float));
  auto* const copies = reinterpret_cast<float*>(transformed_.data());
  for (Part& part : parts_) {
    part.query_rows.to = part.key_rows.to = copies;
    part.operands.query = rule_.query.changes_heads() ? copies : part.query_rows.from;
    part.operands.key = rule_.key.changes_heads() ? copies : part.key_rows.from;
  }
}

void AttentionCall::clear_padding(const Part& part) {
  const AttentionOperands& operands = part.operands;
  for (int64_t row = part.problem.queries; row < part.problem.queries + part.padding; ++row) {
    for (int64_t head = 0; head < part.problem.heads; ++head) {
      std::fill_n(operands.result + operands.result_strides.at(0, head, row),
                  part.problem.value_size, 0.0F);
      if (operands.log_sum_exp) {
        operands.log_sum_exp[operands.log_sum_exp_strides.at(0, head, row)] = -INFINITY;
      }
    }
  }
}

void AttentionCall::run_stages() {
  const auto transforming = [this](const HeadTransform* transform, HeadRows Part::* rows) {
    return TiledStage{[=, this](size_t b) { return transform->plan(parts_[b].*rows); },
                      [=, this](const Tile& tile, std::byte* /*handover*/) {
                        transform->run(parts_[tile.sequence].*rows, tile);
                      }};
  };
  const auto attending = [this](AttentionStage stage) {
    return TiledStage{[=, this](size_t b) {
                        if (split_) return Demand{};  // the ring attends
                        const Part& part = parts_[b];
                        const AttentionTiles tiles = tiles_of(part);
                        if (tiles.count(stage) == 0) return Demand{};
                        return Demand{tiles.count(stage), tiles.scratch_bytes(),
                                      static_cast<size_t>(part.shared.end)};
                      },
                      [=, this](const Tile& tile, std::byte* handover) {
                        const Part& part = parts_[tile.sequence];
                        tiles_of(part).run(stage, tile.index,
                                           {part.operands, part.cache, handover + part.shared.begin,
                                            tile.scratch});
                      }};
  };
  const TiledStage clearing{
      [this](size_t b) { return Demand{parts_[b].padding > 0 ? 1 : 0}; },
      [this](const Tile& tile, std::byte* /*handover*/) { clear_padding(parts_[tile.sequence]); }};
  runner_.run(parts_.size(), transforming(&rule_.query, &Part::query_rows),
              transforming(&rule_.key, &Part::key_rows), attending(AttentionStage::append),
              attending(AttentionStage::attend), attending(AttentionStage::merge), clearing);
}

}  // namespace ingot
