// Tokenises, batches, pools and normalises.
#include "text/embedder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/error.h"
#include "text/embedding_recipe.h"

namespace ingot {
namespace {

TokenJob job_for(const TextModel& model, std::optional<Pooling> pooling) {
  if (!pooling) return {*model.find_output("sentence_embedding"), Readout::whole};
  auto states = model.find_output("last_hidden_state");
  if (!states) states = model.find_output("token_embeddings");
  if (!states && model.model().outputs().at(0).name == "logits") {
    fail(
        "{}: the model gives logits and no hidden states; use fill-mask or generate, or export it "
        "for feature extraction",
        model.model().path().string());
  }
  const Readout readout = pooling == Pooling::mean  ? Readout::mean
                          : pooling == Pooling::max ? Readout::max
                                                    : Readout::rows;
  return {states.value_or(0), readout};
}

void normalize(std::span<float> vector) {
  const double squares = std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0);
  const auto scale = static_cast<float>(1 / std::max(std::sqrt(squares), 1e-12));
  for (float& element : vector) element *= scale;
}

}  // namespace

Embedder::Embedder(std::shared_ptr<const TextModel> model, const EmbedOptions& given)
    : model_(std::move(model)), session_(model_->tokens()) {
  const std::filesystem::path& file = model_->model().path();
  const EmbedOptions options =
      complete_options(given, file, model_->find_output("sentence_embedding").has_value());
  job_ = job_for(*model_, options.pooling);
  takes_last_ = options.pooling == Pooling::last;
  normalize_ = *options.normalize;
  prompt_ = *options.prompt;
  batch_size_ = options.batch_size > 0 ? options.batch_size : SIZE_MAX;
  const size_t positions = model_->max_text_length(job_).value_or(0);
  max_length_ = options.max_length > 0 ? options.max_length : positions;

  const Value output = model_->tokens()->plan(job_)->graph.outputs[0];
  const Dim width = job_.readout == Readout::rows ? output->shape.back() : output->count();
  if (!width.is_constant()) fail("{}: the vectors have no fixed size", file.string());
  const auto full = static_cast<size_t>(width.constant_term());
  if (options.dimensions > full) {
    fail("{} dimensions were asked for, but the model gives {}", options.dimensions, full);
  }
  dimensions_ = options.dimensions > 0 ? options.dimensions : full;
}

int64_t Embedder::vocabulary_size() const {
  return model_->tokens()->vocabulary_size(job_).value_or(0);
}

size_t Embedder::encode(std::span<const std::string_view> texts, std::span<float> vectors) {
  constexpr size_t kTextsAtOnce = 4096;  // bounds the memory that tokens take
  size_t cut = 0;
  std::vector<Encoding> encodings;
  std::vector<std::span<const int32_t>> tokens;
  for (size_t first = 0; first < texts.size(); first += kTextsAtOnce) {
    encodings.clear();
    tokens.clear();
    for (size_t i = first; i < std::min(texts.size(), first + kTextsAtOnce); ++i) {
      const std::string text = prompt_ + std::string(texts[i]);
      encodings.push_back(in_context(
          [&] { return std::format("text {}", i + 1); },
          [&] { return model_->tokenizer().encode(text, {.max_length = max_length_}); }));
      cut += encodings.back().truncated;
      tokens.emplace_back(encodings.back().ids);
    }
    encode_tokens(tokens, vectors.subspan(first * dimensions_));
  }
  return cut;
}

void Embedder::encode_tokens(std::span<const std::span<const int32_t>> texts,
                             std::span<float> vectors) {
  if (vectors.size() < texts.size() * dimensions_) {
    fail("{} vectors of {} numbers do not fit in {}", texts.size(), dimensions_, vectors.size());
  }
  while (!texts.empty()) {
    size_t count = 1;
    for (auto tokens = std::ssize(texts[0]); count < std::min(texts.size(), batch_size_); ++count) {
      tokens += std::ssize(texts[count]);
      if (tokens > model_->tokens_in_a_batch()) break;
    }
    run_batch(texts.first(count), vectors);
    texts = texts.subspan(count);
    vectors = vectors.subspan(count * dimensions_);
  }
}

void Embedder::run_batch(std::span<const std::span<const int32_t>> texts,
                         std::span<float> vectors) {
  requests_.clear();
  rows_.resize(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].empty()) continue;
    rows_[i] = takes_last_ ? std::ssize(texts[i]) - 1 : 0;
    requests_.push_back({.ids = texts[i], .rows = std::span(&rows_[i], 1)});
  }
  session_.run(job_, requests_);
  for (size_t i = 0, request = 0; i < texts.size(); ++i) {
    const std::span<float> vector = vectors.subspan(i * dimensions_, dimensions_);
    if (texts[i].empty()) {
      std::ranges::fill(vector, 0.0F);
      continue;
    }
    std::ranges::copy(session_.numbers(request++).first(dimensions_), vector.begin());
    if (normalize_) normalize(vector);
  }
}

}  // namespace ingot
