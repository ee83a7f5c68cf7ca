// One line of a recorded .jsonl file: a text and its results. docs/regression.md has the format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arguments.h"

namespace run_model {

struct LabelScore {
  std::string label;
  float score;
};

struct EntityResult {
  std::string label;
  size_t start, end;
  std::optional<float> score;
};

// The results that a recorded case has say which jobs to run. A null number is read as NaN.
struct TextCase {
  size_t line = 0;
  std::string id;  // as JSON, or empty
  std::string text;
  std::optional<std::string> query;

  std::optional<ingot::TokenIds> ids;  // the tokenizer's
  std::optional<std::vector<float>> embedding;
  std::optional<std::string> label;
  std::optional<float> score;  // the reranker's if there is a query, or else the best label's
  std::optional<std::vector<LabelScore>> scores;
  std::optional<std::vector<EntityResult>> entities;
  std::optional<ingot::TokenIds> tokens;  // the greedy continuation
  std::optional<bool> ended;              // at an end token; without it, those are ignored

  // Not in a file.
  bool scores_are_probabilities = false;

  bool is_classified() const { return label || scores || entities || (score && !query); }
};

std::vector<TextCase> read_text_cases(const Path& path);
// With its line feed. Fails on a number that is not finite.
std::string to_json_line(const TextCase& text_case);

}  // namespace run_model
