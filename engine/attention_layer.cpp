// Projects tokens to heads and back, and keeps each sequence's pages.
#include "engine/attention_layer.h"

#include <algorithm>

#include "runtime/error.h"

namespace ingot {
namespace {

int64_t width_of(HeadShape shape) { return shape.heads * shape.size; }

void require_rows(size_t floats, int64_t rows, int64_t width, std::string_view what) {
  if (floats != static_cast<size_t>(rows * width)) {
    fail("expected {} tokens of {} floats in {}, found {} floats", rows, width, what, floats);
  }
}

}  // namespace

AttentionLayer::AttentionLayer(const AttentionLayerOptions& options, std::shared_ptr<Group> group)
    : call_(options.attention, std::move(group)) {
  constexpr int64_t kWidest = 1 << 20;
  const AttentionRule& rule = call_.rule();
  require_between(options.width, 1, kWidest, "the width");
  require_between(options.source_width, 0, kWidest, "the source's width");
  require_between(options.output_width, 0, kWidest, "the output's width");
  for (const HeadShape shape : {rule.query.shape(), rule.result()}) {
    require_between(width_of(shape), 1, kWidest, "the heads' width");
  }
  const auto make = [&](std::optional<Projection>& projection, int64_t inputs,
                        std::initializer_list<Projection::Piece> pieces) {
    projection.emplace(inputs, pieces, rule.precision, call_.runner().threads());
  };
  const Projection::Piece query{"the query projection", options.query,
                                width_of(rule.query.shape())};
  const Projection::Piece key{"the key projection", options.key, width_of(rule.key.shape())};
  const Projection::Piece value{"the value projection", options.value, width_of(rule.value)};
  if (options.source_width == 0) {
    make(input_, options.width, {query, key, value});
  } else {
    make(input_, options.width, {query});
    make(source_, options.source_width, {key, value});
  }
  make(output_, width_of(rule.result()),
       {{"the output projection", options.output,
         options.output_width ? options.output_width : options.width}});
}

void AttentionLayer::run(const AttentionLayerArguments& arguments) {
  check(arguments);
  if (group()) return attend(arguments);
  try {
    make_room_in_cache(arguments.ids);
    attend(arguments);
  } catch (...) {
    for (const int64_t id : arguments.ids) {
      const auto found = histories_.find(id);
      if (found != histories_.end() && found->second.queries + found->second.keys == 0) release(id);
    }
    throw;
  }
  for (size_t b = 0; b < arguments.ids.size(); ++b) {
    History& history = histories_[arguments.ids[b]];
    history.queries += queries_.length(b);
    history.keys += keys_.length(b);
  }
}

int64_t AttentionLayer::cached_keys(int64_t id) const {
  if (group()) return call_.split_cache().length(id);
  const auto found = histories_.find(id);
  return found == histories_.end() ? 0 : found->second.keys;
}

void AttentionLayer::release(int64_t id) {
  if (group()) return call_.split_cache().release(id);
  if (auto entry = histories_.extract(id)) page_numbers_.release(entry.mapped().pages);
}

void AttentionLayer::check(const AttentionLayerArguments& arguments) {
  const TokenRows& input = arguments.input;
  const TokenRows& source = source_ ? arguments.source : input;
  if (!source_ && !arguments.source.data.empty()) fail("a self-attention layer takes no source");
  if (source_ && group() && !arguments.ids.empty()) {
    fail("a cross-attention layer with a group has no cache, and takes no ids");
  }
  queries_.set(arguments.batch, {input.length, input.lengths}, "the input");
  keys_.set(arguments.batch, {source.length, source.lengths}, "the source");
  require_rows(input.data.size(), queries_.tokens(), input_->inputs(), "the input");
  if (source_) require_rows(source.data.size(), keys_.tokens(), source_->inputs(), "the source");
  require_rows(arguments.output.size(), queries_.tokens(), output_->outputs(), "the output");

  sorted_ids_.assign(arguments.ids.begin(), arguments.ids.end());
  std::ranges::sort(sorted_ids_);
  if (const auto twice = std::ranges::adjacent_find(sorted_ids_); twice != sorted_ids_.end()) {
    fail("sequence {} is in the batch twice", *twice);
  }
}

void AttentionLayer::make_room_in_cache(std::span<const int64_t> ids) {
  cached_.clear();
  for (size_t b = 0; b < ids.size(); ++b) {
    History& history = histories_[ids[b]];
    page_numbers_.extend(history.pages, history.keys + keys_.length(b));
    cached_.push_back({history.pages, history.queries, history.keys});
  }
}

void AttentionLayer::attend(const AttentionLayerArguments& arguments) {
  const AttentionRule& rule = call_.rule();
  const int64_t tokens = queries_.tokens();
  const int64_t input_floats = round_up(tokens * input_->outputs(), cpu::kLineWords);
  const int64_t source_floats =
      source_ ? round_up(keys_.tokens() * source_->outputs(), cpu::kLineWords) : 0;
  const int64_t result_floats = tokens * output_->inputs();
  const size_t floats = input_floats + source_floats + result_floats;
  heads_.reserve(floats * sizeof(float));
  const std::span all(reinterpret_cast<float*>(heads_.data()), floats);
  const std::span result = all.last(result_floats);

  input_->run(call_.runner(), tokens, arguments.input.data.data(), all.data());
  if (source_) {
    source_->run(call_.runner(), keys_.tokens(), arguments.source.data.data(),
                 all.data() + input_floats);
  }
  // The heads are read where the projections left them.
  const auto heads_at = [&](size_t first, const Projection& projection, HeadShape shape) {
    return HeadArray<const float>{all.subspan(std::min(first, floats)),
                                  HeadLayout::thd,
                                  {0, projection.outputs(), shape.size}};
  };
  const Projection& keys_projection = source_ ? *source_ : *input_;
  const int64_t first_key = source_ ? input_floats : width_of(rule.query.shape());
  const TokenRows& source = source_ ? arguments.source : arguments.input;
  call_.run({.batch = arguments.batch,
             .queries = {arguments.input.length, arguments.input.lengths},
             .keys = {source.length, source.lengths},
             .query = heads_at(0, *input_, rule.query.shape()),
             .key = heads_at(first_key, keys_projection, rule.key.shape()),
             .value = heads_at(first_key + width_of(rule.key.shape()), keys_projection, rule.value),
             .result = {result, HeadLayout::thd},
             .bias = arguments.bias,
             .mask = arguments.mask,
             .starts = arguments.starts,
             .cache = cached_,
             .ids = arguments.ids,
             .replicated = arguments.replicated});
  const auto project = [&] {
    output_->run(call_.runner(), tokens, result.data(), arguments.output.data());
  };
  // A split cache has grown by now, so a failure here must break the group.
  group() ? group()->together({}, std::cref(project)) : project();
}

}  // namespace ingot
