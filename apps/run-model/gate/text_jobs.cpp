// Sorts cases by job, and runs each job's cases together.
#include "gate/text_jobs.h"

#include <algorithm>
#include <map>

#include "io/console.h"

namespace run_model {
namespace {

std::vector<std::string_view> texts_of(const std::vector<TextCase*>& cases) {
  std::vector<std::string_view> texts;
  texts.reserve(cases.size());
  for (const TextCase* each : cases) texts.push_back(each->text);
  return texts;
}

}  // namespace

std::vector<TextCase> TextJobs::run(std::span<const TextCase> cases) {
  std::vector<TextCase> results(cases.begin(), cases.end());
  Cases embedded, classified;
  std::map<std::string_view, Cases> by_query;
  std::map<std::pair<size_t, bool>, Cases> by_length_and_ending;
  for (TextCase& each : results) {
    if (each.ids) each.ids = tokenizer().encode(each.text).ids;
    if (each.embedding) embedded.push_back(&each);
    if (each.is_classified()) classified.push_back(&each);
    if (each.query) by_query[*each.query].push_back(&each);
    if (each.tokens) {
      by_length_and_ending[{each.tokens->size(), each.ended.has_value()}].push_back(&each);
    }
  }
  if (!embedded.empty()) embed(embedded);
  if (!classified.empty()) classify(classified);
  for (const auto& [query, group] : by_query) rerank(group);
  for (const auto& [key, group] : by_length_and_ending) generate(group);
  return results;
}

const ingot::Tokenizer& TextJobs::tokenizer() {
  return tokenizer_ ? *tokenizer_ : tokenizer_.emplace(model_.file());
}

void TextJobs::embed(const Cases& cases) {
  if (!embedder_) embedder_.emplace(model_, options_);
  const std::vector<float> vectors = embedder_->encode(texts_of(cases));
  const size_t width = embedder_->dimensions();
  for (const float* row = vectors.data(); TextCase* each : cases) {
    each->embedding.emplace(row, row + width);
    row += width;
  }
}

void TextJobs::classify(const Cases& cases) {
  if (!classifier_) {
    classifier_.emplace(model_, ingot::ClassifyOptions{.max_length = options_.max_length,
                                                       .batch_size = options_.batch_size});
  }
  const std::vector<ingot::Classification> results = classifier_->classify(texts_of(cases));
  for (size_t i = 0; i < cases.size(); ++i) {
    TextCase& each = *cases[i];
    const ingot::Classification& result = results[i];
    each.scores_are_probabilities = classifier_->type() != ingot::ClassifierType::regression;
    each.label.reset();
    each.score.reset();
    each.scores.reset();
    each.entities.reset();
    if (classifier_->type() == ingot::ClassifierType::tokens) {
      each.entities.emplace();
      for (const ingot::Entity& entity : result.entities) {
        each.entities->push_back({entity.label, entity.start, entity.end, entity.score});
      }
      continue;
    }
    each.label = result.label;
    each.score = result.score;
    each.scores.emplace();
    for (size_t label = 0; label < result.scores.size(); ++label) {
      each.scores->push_back({classifier_->labels()[label], result.scores[label]});
    }
  }
}

// The cases have one query.
void TextJobs::rerank(const Cases& cases) {
  if (!reranker_) {
    reranker_.emplace(model_, ingot::RerankOptions{.max_length = options_.max_length,
                                                   .prompt = options_.prompt,
                                                   .prompt_name = options_.prompt_name,
                                                   .batch_size = options_.batch_size});
  }
  const std::vector<float> scores = reranker_->score(*cases[0]->query, texts_of(cases));
  for (size_t i = 0; i < cases.size(); ++i) cases[i]->score = scores[i];
}

// The cases have one number of tokens, and all or none of them say whether they end.
void TextJobs::generate(const Cases& cases) {
  if (!generator_) generator_.emplace(model_);
  const ingot::GenerateOptions options{.max_tokens = cases[0]->tokens->size(),
                                       .temperature = 0,
                                       .ignore_eos = !cases[0]->ended.has_value(),
                                       .batch_size = options_.batch_size};
  for (TextCase* each : cases) each->tokens->clear();
  generator_->stream(texts_of(cases), options, [&](const ingot::GenerationEvent& event) {
    TextCase& each = *cases[event.prompt];
    if (event.token) each.tokens->push_back(*event.token);
    if (each.ended.has_value()) each.ended = event.finish == ingot::Finish::end_token;
    return true;
  });
}

std::vector<std::pair<std::string, std::vector<float>>> TextJobs::other_embeddings(
    const std::string& text) {
  std::vector<std::pair<std::string, std::optional<ingot::Pooling>>> poolings{
      {"", options_.pooling}};
  for (const auto& [name, pooling] : kPoolings)
    poolings.emplace_back(" --pooling " + name, pooling);
  const std::pair<const char*, std::optional<bool>> scalings[] = {
      {"", options_.normalize}, {" --normalize", true}, {" --no-normalize", false}};
  std::vector<std::pair<std::string, std::vector<float>>> embeddings;
  for (const auto& [pooling_words, pooling] : poolings) {
    for (const auto& [scaling_words, normalize] : scalings) {
      const std::string words = pooling_words + scaling_words;
      if (words.empty()) continue;
      ingot::EmbedOptions options = options_;
      options.pooling = pooling;
      options.normalize = normalize;
      try {
        embeddings.emplace_back(words.substr(1), ingot::Embedder(model_, options).encode({text}));
      } catch (const ingot::Error&) {
        continue;  // a graph that pools for itself may allow no other way
      }
    }
  }
  return embeddings;
}

float TextJobs::logit_gap(const std::string& text, std::span<const int32_t> continuation,
                          int32_t token) {
  ingot::TokenIds ids = tokenizer().encode(text).ids;
  // An empty prompt begins with the start token.
  if (ids.empty()) ids = generator_.value().score_tokens({ids}, {.add_start_token = true})[0].ids;
  ids.insert(ids.end(), continuation.begin(), continuation.end());
  const ingot::Tensor logits = generator_.value().logits(ids);
  const auto width = static_cast<size_t>(logits.shape().at(1));
  if (static_cast<size_t>(token) >= width) fail("the model has no token {}", token);
  const std::span last = std::span(logits.data<float>(), logits.count()).last(width);
  return std::ranges::max(last) - last[token];
}

}  // namespace run_model
