// Scores texts against a query, with a cross-encoder.
#pragma once

#include <algorithm>
#include <cmath>

#include "ingot/cpp/model.h"

namespace ingot {
inline namespace v1 {

// What is not set comes from the model's files.
struct RerankOptions {
  size_t max_length = 0;  // of a pair, in tokens; the longer of its texts is cut first
  std::optional<std::string> prompt, prompt_name;  // goes before the query
  bool logits = false;                             // leave out the model's activation
  size_t batch_size = 0;                           // most pairs to run together
};

struct RankedText {
  size_t index;
  float score;

  // Best first. Equal scores keep their texts' order, and NaN comes last.
  bool operator<(const RankedText& other) const {
    if (std::isnan(score) != std::isnan(other.score)) return std::isnan(other.score);
    return score > other.score || (!(score < other.score) && index < other.index);
  }
};

class Reranker {
 public:
  explicit Reranker(const Model& model, const RerankOptions& options = {})
      : handle_(create(model, options)) {}
  explicit Reranker(const std::filesystem::path& path, const RerankOptions& options = {})
      : Reranker(Model(path), options) {}

  // In the texts' order. `Texts` is any container of strings or their views.
  template <class Texts = std::vector<std::string_view>>
  std::vector<float> score(std::string_view query, const Texts& texts) {
    std::vector<float> scores(std::size(texts));
    score(query, texts, scores.data());
    return scores;
  }
  // Writes them to `scores`, and returns how many pairs were cut.
  template <class Texts = std::vector<std::string_view>>
  size_t score(std::string_view query, const Texts& texts, float* scores) {
    size_t truncated = 0;
    detail::check(ingot_reranker_score(handle_.get(), detail::view(query),
                                       detail::view_each(texts, texts_), std::size(texts), scores,
                                       &truncated));
    return truncated;
  }

  // The `top_k` best, best first.
  template <class Texts = std::vector<std::string_view>>
  std::vector<RankedText> rank(std::string_view query, const Texts& texts,
                               size_t top_k = SIZE_MAX) {
    std::vector<RankedText> ranking;
    for (const float each : score(query, texts)) ranking.push_back({ranking.size(), each});
    std::sort(ranking.begin(), ranking.end());
    ranking.resize(std::min(top_k, ranking.size()));
    return ranking;
  }

 private:
  static detail::Handle<ingot_reranker> create(const Model& model, const RerankOptions& options) {
    const ingot_rerank_options raw{options.max_length, detail::c_string(options.prompt),
                                   detail::c_string(options.prompt_name), options.logits,
                                   options.batch_size};
    return detail::create(ingot_reranker_free, ingot_reranker_create, model.handle(), &raw);
  }

  detail::Handle<ingot_reranker> handle_;
  std::vector<ingot_text> texts_;
};

}  // namespace v1
}  // namespace ingot
