// Scores texts against a query, with a cross-encoder.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "text/sentence_files.h"
#include "text/text_runner.h"

namespace ingot {

// What is not set comes from the model's files.
struct RerankOptions {
  size_t max_length = 0;  // of a pair, in tokens; the longer of its texts is cut first
  std::optional<std::string> prompt, prompt_name;  // goes before the query
  bool logits = false;                             // leave out the model's activation
  size_t batch_size = 0;                           // most pairs to run together
};

// One thread uses a reranker at a time.
class Reranker {
 public:
  Reranker(std::shared_ptr<const TextModel> model, const RerankOptions& options);

  // Writes a score for each text, and returns how many pairs were cut.
  size_t score(std::string_view query, std::span<const std::string_view> texts,
               std::span<float> scores);

 private:
  TextRunner runner_;
  TextJob job_;
  std::string prompt_;
  EncodeOptions encoding_;
  ScalarFunction activation_;
};

}  // namespace ingot
