// Schedules prompts and single steps into batches, within a limit on the cache.
#include "text/generator.h"

#include <algorithm>

#include "engine/group.h"
#include "ops/matmul.h"
#include "ops/transformer_layers.h"
#include "runtime/error.h"
#include "runtime/scheduler.h"
#include "text/passage_reader.h"

namespace ingot {

Generator::Generator(std::shared_ptr<const TextModel> model, std::shared_ptr<Group> group)
    : model_(std::move(model), std::move(group)) {
  samplers_.resize(model_.text().model().host_threads());
}

Tensor Generator::logits(std::span<const int32_t> ids) {
  return read_logits(model_, ids, tokens_for_all_ranks());
}

int64_t Generator::tokens_for_all_ranks() const {
  return model_.text().tokens_in_a_batch() * (model_.group() ? model_.group()->size() : 1);
}

void Generator::generate(std::span<const std::string_view> prompts, const GenerateOptions& options,
                         const GenerationCallback& callback) {
  auto ids = model_.encode(prompts, "prompt", options.first_prompt);
  const std::optional<int32_t> start_token = model_.config().start_token;
  for (std::vector<int32_t>& prompt : ids) {
    if (prompt.empty() && start_token) prompt.push_back(*start_token);
  }
  generate_tokens(std::vector<std::span<const int32_t>>(ids.begin(), ids.end()), options, callback);
}

void Generator::generate_tokens(std::span<const std::span<const int32_t>> prompts,
                                const GenerateOptions& options,
                                const GenerationCallback& callback) {
  model_.config().check(options.sampling);
  if (std::ranges::count(options.stop, "") > 0) fail("a stop string is empty");
  TokenJob job = model_.job_for(options.sampling.is_arg_max() ? Readout::best_ids : Readout::rows);
  model_.require_causal(job);
  set_limits(prompts, options, job);
  if (options.max_tokens == 0) {
    for (size_t i = 0; i < prompts.size() && callback({i, {}, "", Finish::max_tokens});) ++i;
    return;
  }

  const TextModel& text = model_.text();
  const Tokenizer* tokenizer = text.has_tokenizer() ? &text.tokenizer() : nullptr;
  const size_t batch_size =
      std::min(prompts.size(), options.batch_size > 0 ? options.batch_size : kDefaultSequences);
  if (continuations_.size() < batch_size) continuations_.resize(batch_size);
  const int64_t step_tokens = tokens_in_a_step(job);
  model_.release_all();
  active_ = 0;
  for (size_t next = 0; next < prompts.size() || active_ > 0;) {
    for (; next < prompts.size() && active_ < batch_size; ++next) {
      Continuation& sequence = continuations_[active_++];
      sequence.start(next, prompts[next], tokenizer);
      sequence.most_pages = pages_for(limits_.most_positions(prompts[next].size(), options));
    }
    plan_step(job.cached, step_tokens);
    if (!model_.session().run(job, requests_)) {
      // A graph may take another form at some sizes, as when it starts to cut its presents short.
      job.cached = false;
      continue;
    }
    choose_tokens(options);
    if (!append_tokens(options, callback)) return;
  }
}

// At `fast`, a long step's activations would be a large part of all the memory in use, so a core
// takes only what fits its cache. A quantised file is not cut finer, since its results would
// change. Nor is a group's step, since each sends the whole cache round the ring.
int64_t Generator::tokens_in_a_step(const TokenJob& job) const {
  constexpr int64_t kNumbersForACore = 192 << 10, kFewestTokensForACore = 64;
  const TextModel& text = model_.text();
  const ModelOptions& options = text.model().options();
  const int64_t most = tokens_for_all_ranks();
  if (model_.group()) return most;
  if (options.device != Device::cpu || options.backend.precision != Precision::fast) return most;
  const auto plan = text.tokens()->plan(job);
  if (rounds_activations(plan->graph)) return most;
  int64_t widest = 1;
  for (const Value node : plan->graph.nodes()) {
    if (is_linear_layer(node)) widest = std::max(widest, node->inputs[1]->shape[0].constant_term());
  }
  const int64_t each = std::max(kNumbersForACore / widest, kFewestTokensForACore);
  return std::min(each * std::ssize(samplers_), most);
}

// Fails unless each prompt is within them.
void Generator::set_limits(std::span<const std::span<const int32_t>> prompts,
                           const GenerateOptions& options, const TokenJob& job) {
  limits_ = {model_.config().end_tokens, model_.positions(), INT32_MAX};
  int64_t wanted = 0;
  for (const auto& prompt : prompts) {
    wanted += pages_for(limits_.most_positions(prompt.size(), options));
  }
  limits_.pages = model_.page_limit(job, options.cache_tokens, wanted);
  for (size_t number = options.first_prompt; const auto& prompt : prompts) {
    ++number;
    if (prompt.empty()) fail("prompt {} is empty, and the model has no start token", number);
    model_.check_fits(prompt, limits_.pages, "prompt", number);
    if (options.max_length > 0 && prompt.size() >= options.max_length) {
      fail("prompt {} has {} tokens, but max_length allows {} with the new ones; pass --max-tokens",
           number, prompt.size(), options.max_length);
    }
  }
}

// Single steps always join the batch, and prompts join while it has room. A long prompt is run in
// parts, and gives no logits until its end. Where it is cut never depends on its neighbours, since
// a quantised file takes its scales over each part.
//
// A sequence waits for pages unless each older one could still reach its longest, using also the
// pages of those older yet. So the oldest never waits, and none has to give pages back.
void Generator::plan_step(bool cached, int64_t most) {
  requests_.clear();
  PageNumbers& pages = model_.pages();
  int64_t room = most;
  int64_t held_by_later = pages.in_use();
  int64_t unclaimed = limits_.pages - pages.in_use();
  for (Continuation& sequence : std::span(continuations_).first(active_)) {
    if (!cached) sequence.cached = 0;
    const int64_t past = sequence.cached;
    const std::span<const int32_t> waiting = sequence.tokens().subspan(past);
    const int64_t count = cached ? std::min(std::ssize(waiting), most) : std::ssize(waiting);
    const int64_t new_pages = cached ? pages_for(past + count) - std::ssize(sequence.pages) : 0;
    const bool has_room = count == 1 || count <= room || room == most;
    held_by_later -= std::ssize(sequence.pages);
    sequence.request.reset();
    if (has_room && (new_pages == 0 || new_pages <= unclaimed)) {
      if (cached) pages.extend(sequence.pages, sequence.cached += count);
      unclaimed -= new_pages;
      if (count > 1) room -= count;
      sequence.last_row = count - 1;
      const bool gives_token = count == std::ssize(waiting);
      if (gives_token) sequence.request = requests_.size();
      requests_.push_back({.ids = waiting.first(count),
                           .rows = std::span(&sequence.last_row, gives_token ? 1 : 0),
                           .past = past,
                           .pages = sequence.pages});
    }
    unclaimed = std::min(unclaimed, limits_.pages - sequence.most_pages - held_by_later);
  }
}

void Generator::choose_tokens(const GenerateOptions& options) {
  const TokenSession& session = model_.session();
  chosen_.resize(requests_.size());
  const size_t shares = options.sampling.is_arg_max() ? 1 : std::min(samplers_.size(), active_);
  const auto choose_share = [&](size_t share) {
    for (size_t i = share; i < active_; i += shares) {
      const Continuation& sequence = continuations_[i];
      if (!sequence.request) continue;
      const size_t request = *sequence.request;
      const size_t number = options.first_prompt + sequence.prompt();
      chosen_[request] =
          options.sampling.is_arg_max()
              ? static_cast<int32_t>(session.ids(request)[0])
              : samplers_[share].draw(session.numbers(request), sequence.tokens(), options.sampling,
                                      number, sequence.generated());
      if (chosen_[request] < 0) fail("the model's logits are not numbers");
    }
  };
  parallel_for(static_cast<int>(samplers_.size()), static_cast<int64_t>(shares),
               std::cref(choose_share));
  // Ranks may have other seeds, and on other processors other last bits.
  if (Group* group = model_.group()) {
    group->together({}, [&] { group->broadcast(std::as_writable_bytes(std::span(chosen_)), 0); });
  }
}

// Returns false if the callback cancels.
bool Generator::append_tokens(const GenerateOptions& options, const GenerationCallback& callback) {
  size_t kept = 0;
  for (size_t i = 0; i < active_; ++i) {
    Continuation& sequence = continuations_[i];
    if (sequence.request) {
      const GenerationEvent event = sequence.append(chosen_[*sequence.request], options, limits_);
      if (!callback(event)) return false;
      if (event.finish != Finish::not_yet) {
        model_.release(sequence.pages);
        continue;
      }
    }
    if (kept++ != i) std::swap(continuations_[kept - 1], sequence);
  }
  active_ = kept;
  return true;
}

}  // namespace ingot
