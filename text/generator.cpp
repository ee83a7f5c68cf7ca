// Schedules prompts and single steps into batches.
#include "text/generator.h"

#include <algorithm>
#include <numeric>

#include "ops/attention.h"
#include "runtime/error.h"
#include "text/settings.h"

namespace ingot {
namespace {

// Each holds cache pages, and more than this gain a processor nothing.
constexpr size_t kDefaultBatchSize = 32;

std::vector<int32_t> token_setting(const std::filesystem::path& model_file, const char* key) {
  const std::vector<int32_t> ids = Settings::beside(model_file, "generation_config.json").ids(key);
  return ids.empty() ? Settings::beside(model_file, "config.json").ids(key) : ids;
}

bool sees_later_tokens(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](Value node) {
    const auto* attention = node->as<Attention>();
    return attention != nullptr && attention->mask_class() == "none";
  });
}

}  // namespace

Generator::Generator(std::shared_ptr<const TextModel> model)
    : model_(std::move(model)), session_(model_->tokens()), logits_(model_->logits_output()) {
  const std::filesystem::path& file = model_->model().path();
  limits_.end_tokens = token_setting(file, "eos_token_id");
  if (const auto start = token_setting(file, "bos_token_id"); !start.empty()) {
    start_token_ = start[0];
  }
  const TokenJob greedy = job_for({});
  model_->require_vocabulary_logits(greedy);
  limits_.positions = model_->max_positions(greedy).value_or(INT32_MAX);
}

// Where there can be no cache, each step runs the whole sequence again.
TokenJob Generator::job_for(const SamplingOptions& sampling) const {
  TokenJob job{logits_, sampling.is_greedy() ? Readout::best_ids : Readout::rows, true};
  job.cached = !model_->tokens()->plan(job)->cache_refusal;
  return job;
}

bool Generator::can_cache(const TokenJob& job, const TokenRequest& request) const {
  return !model_->tokens()->plan(job, TokenPlan::sizes_of(request))->cache_refusal;
}

int64_t Generator::vocabulary_size() const {
  return model_->tokens()->vocabulary_size(job_for({})).value_or(0);
}

std::span<const float> Generator::logits(std::span<const int32_t> ids) {
  if (ids.empty() || std::ssize(ids) > limits_.positions) {
    fail("expected from 1 to {} tokens, found {}", limits_.positions, ids.size());
  }
  std::vector<int64_t> rows(ids.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<int32_t> pages;
  pages_.release_all();
  pages_.extend(pages, std::ssize(ids));
  const TokenRequest request{.ids = ids, .rows = rows, .pages = pages};
  TokenJob job = job_for({.temperature = 1});
  job.cached = job.cached && can_cache(job, request);
  session_.run(job, {&request, 1});
  return session_.numbers(0);
}

void Generator::generate(std::span<const std::string_view> prompts, const GenerateOptions& options,
                         const GenerationCallback& callback) {
  std::vector<std::vector<int32_t>> ids;
  ids.reserve(prompts.size());
  for (const std::string_view prompt : prompts) {
    ids.push_back(
        in_context([&] { return std::format("prompt {}", options.first_prompt + ids.size() + 1); },
                   [&] { return model_->tokenizer().encode(prompt).ids; }));
    if (ids.back().empty() && start_token_) ids.back().push_back(*start_token_);
  }
  generate_tokens(std::vector<std::span<const int32_t>>(ids.begin(), ids.end()), options, callback);
}

void Generator::generate_tokens(std::span<const std::span<const int32_t>> prompts,
                                const GenerateOptions& options,
                                const GenerationCallback& callback) {
  options.sampling.check();
  if (std::ranges::count(options.stop, "") > 0) fail("a stop string is empty");
  for (size_t number = options.first_prompt; const auto& prompt : prompts) {
    ++number;
    if (prompt.empty()) fail("prompt {} is empty, and the model has no start token", number);
    if (std::ssize(prompt) > limits_.positions) {
      fail("prompt {} needs {} positions, but the model has {}", number, prompt.size(),
           limits_.positions);
    }
  }
  if (options.max_tokens == 0) {
    for (size_t i = 0; i < prompts.size() && callback({i, {}, "", Finish::max_tokens});) ++i;
    return;
  }

  TokenJob job = job_for(options.sampling);
  if (!job.cached && sees_later_tokens(model_->tokens()->plan(job)->graph)) {
    fail("{}: the model's attention is not causal, so it cannot continue a text; use fill-mask",
         model_->model().path().string());
  }
  const Tokenizer* tokenizer = model_->has_tokenizer() ? &model_->tokenizer() : nullptr;
  const size_t batch_size =
      std::min(prompts.size(), options.batch_size > 0 ? options.batch_size : kDefaultBatchSize);
  if (continuations_.size() < batch_size) continuations_.resize(batch_size);
  pages_.release_all();
  active_ = 0;
  for (size_t next = 0; next < prompts.size() || active_ > 0;) {
    for (; next < prompts.size() && active_ < batch_size; ++next) {
      continuations_[active_++].start(next, prompts[next], tokenizer);
    }
    plan_step(job.cached);
    // A graph may take another form at some sizes, as when it starts to cut its presents short.
    if (job.cached &&
        !std::ranges::all_of(requests_, [&](const auto& each) { return can_cache(job, each); })) {
      job.cached = false;
      plan_step(false);
    }
    session_.run(job, requests_);
    size_t kept = 0;
    for (size_t i = 0; i < active_; ++i) {
      Continuation& sequence = continuations_[i];
      if (i < requests_.size() && !requests_[i].rows.empty()) {
        const auto token =
            options.sampling.is_greedy()
                ? static_cast<int32_t>(session_.ids(i)[0])
                : sampler_.draw(session_.numbers(i), options.sampling,
                                options.first_prompt + sequence.prompt(), sequence.generated());
        const GenerationEvent event = sequence.append(token, options, limits_);
        if (!callback(event)) return;
        if (event.finish != Finish::not_yet) {
          pages_.release(sequence.pages);
          continue;
        }
      }
      if (kept++ != i) std::swap(continuations_[kept - 1], sequence);
    }
    active_ = kept;
  }
}

// Sequences run in the order they came, so those that only need a step come before any prompt.
// A long prompt is run in parts, and gives no logits until its end. Where it is cut never depends
// on its neighbours, since a quantised file takes its scales over each part.
void Generator::plan_step(bool cached) {
  requests_.clear();
  const int64_t most = model_->tokens_in_a_batch();
  int64_t room = most;
  for (size_t i = 0; i < active_; ++i) {
    Continuation& sequence = continuations_[i];
    if (!cached) sequence.cached = 0;
    const std::span<const int32_t> waiting = sequence.tokens().subspan(sequence.cached);
    const int64_t count = cached ? std::min(std::ssize(waiting), most) : std::ssize(waiting);
    if (i > 0 && count > room) break;
    const int64_t past = sequence.cached;
    if (cached) pages_.extend(sequence.pages, sequence.cached += count);
    sequence.last_row = count - 1;
    requests_.push_back({.ids = waiting.first(count),
                         .rows = std::span(&sequence.last_row, count == std::ssize(waiting)),
                         .past = past,
                         .pages = sequence.pages});
    room -= count;
  }
}

}  // namespace ingot
