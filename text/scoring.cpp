// Cuts texts into windows, and picks each next token's log-probability from the rows as they come.
#include "text/scoring.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/error.h"
#include "text/passage_reader.h"

namespace ingot {
namespace {

constexpr int64_t kLogitBytesAtOnce = 32 << 20;

int64_t rows_at_once(const LanguageModel& model) {
  const int64_t row_bytes = 4 * std::max<int64_t>(model.vocabulary_size(), 1 << 16);
  return std::clamp<int64_t>(kLogitBytesAtOnce / row_bytes, 16, model.text().tokens_in_a_batch());
}

void add_start_token(const LanguageModel& model, std::vector<int32_t>& ids) {
  const std::optional<int32_t> start = model.config().start_token;
  if (!start) fail("{}: the model has no start token", model.text().model().path().string());
  if (ids.empty() || ids[0] != *start) ids.insert(ids.begin(), *start);
}

}  // namespace

double TextScore::log_probability() const {
  return std::accumulate(log_probabilities.begin(), log_probabilities.end(), 0.0);
}

double TextScore::perplexity() const {
  if (log_probabilities.empty()) return NAN;
  return std::exp(-log_probability() / static_cast<double>(log_probabilities.size()));
}

std::vector<TextScore> score(LanguageModel& model, std::span<const std::string_view> texts,
                             const ScoreOptions& options) {
  const auto ids = model.encode(texts, "text", options.first_text);
  return score_tokens(model, std::vector<std::span<const int32_t>>(ids.begin(), ids.end()),
                      options);
}

std::vector<TextScore> score_tokens(LanguageModel& model,
                                    std::span<const std::span<const int32_t>> texts,
                                    const ScoreOptions& options) {
  const TokenJob job = model.job_for(Readout::log_probabilities);
  model.require_causal(job);
  const auto positions = static_cast<size_t>(model.positions());
  if (options.stride >= positions) {
    fail("expected a stride below the model's {} positions, found {}", positions, options.stride);
  }

  std::vector<TextScore> scores(texts.size());
  std::vector<Passage> windows;
  std::vector<size_t> owners;
  int64_t wanted_pages = 0;
  for (size_t text = 0; text < texts.size(); ++text) {
    std::vector<int32_t>& ids = scores[text].ids;
    ids.assign(texts[text].begin(), texts[text].end());
    if (options.add_start_token) add_start_token(model, ids);
    if (options.stride == 0 && ids.size() > positions) {
      fail("text {} needs {} positions, but the model has {}; pass --stride to read it in windows",
           options.first_text + text + 1, ids.size(), positions);
    }
    // A window's last token is predicted, but predicts nothing, so it is not run.
    for (size_t start = 0, scored_to = 1; scored_to < ids.size(); start += options.stride) {
      const size_t end = std::min(start + positions, ids.size());
      windows.push_back({std::span(ids).subspan(start, end - start - 1),
                         static_cast<int64_t>(scored_to - start - 1)});
      owners.push_back(text);
      wanted_pages += pages_for(static_cast<int64_t>(end - start));
      scored_to = end;
    }
  }

  const size_t sequences = options.batch_size > 0 ? options.batch_size : kDefaultSequences;
  const ReadingLimits limits{rows_at_once(model), std::min(sequences, windows.size()),
                             model.page_limit(job, options.cache_tokens, wanted_pages)};
  for (size_t i = 0; i < windows.size(); ++i) {
    const std::span<const int32_t> ids = windows[i].ids;
    model.check_fits({ids.data(), ids.size() + 1}, limits.pages, "text",
                     options.first_text + owners[i] + 1);
  }
  read_passages(model, job, windows, limits,
                [&](size_t window, int64_t /*position*/, std::span<const float> row) {
                  TextScore& score = scores[owners[window]];
                  const int32_t next = score.ids[score.log_probabilities.size() + 1];
                  // Some models embed a few tokens that they never predict.
                  score.log_probabilities.push_back(next < std::ssize(row) ? row[next] : -INFINITY);
                });
  return scores;
}

}  // namespace ingot
