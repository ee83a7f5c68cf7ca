// Each command's arguments, and the function that runs it.
#pragma once

#include <filesystem>
#include <functional>

#include <ingot/ingot.h>

namespace run_model {

enum Status { kDone = 0, kComparisonFailed = 1, kBadInput = 2 };

using Path = std::filesystem::path;

inline const std::vector<std::pair<std::string, ingot::Pooling>> kPoolings = {
    {"mean", ingot::Pooling::mean},
    {"cls", ingot::Pooling::cls},
    {"max", ingot::Pooling::max},
    {"last", ingot::Pooling::last},
    {"mean-sqrt-length", ingot::Pooling::mean_sqrt_length},
    {"weighted-mean", ingot::Pooling::weighted_mean}};

inline const std::vector<std::pair<std::string, ingot::Precision>> kPrecisions = {
    {"exact", ingot::Precision::exact},
    {"high", ingot::Precision::high},
    {"fast", ingot::Precision::fast}};

struct ModelArguments {
  Path path;
  ingot::ModelOptions options;

  // These draw the progress of downloads.
  ingot::Model load() const;
  ingot::Tokenizer load_tokenizer() const;
};

struct TextArguments {
  std::vector<std::string> texts;
  std::optional<std::string> input, text_field, id_field;
  bool lines = false;  // each line is a text, whatever the input looks like
};

// A file, or a folder of shards.
struct OutputArguments {
  std::optional<Path> path;
  std::optional<size_t> shard_size;
};

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> inputs, dump;
  std::optional<Path> output;
};

struct EmbedArguments {
  ModelArguments model;
  TextArguments texts;
  ingot::EmbedOptions options;
  OutputArguments output;
};

struct RerankArguments {
  ModelArguments model;
  std::string query;
  TextArguments texts;
  ingot::RerankOptions options;
  size_t top_k = SIZE_MAX;
};

struct ClassifyArguments {
  ModelArguments model;
  TextArguments texts;
  ingot::ClassifyOptions options;
  std::optional<size_t> top_k;
  OutputArguments output;
};

struct FillMaskArguments {
  ModelArguments model;
  std::string text;
  size_t top_k = 5;
  bool json = false;
};

struct GenerateArguments {
  ModelArguments model;
  TextArguments texts;
  ingot::GenerateOptions options;
  std::optional<uint64_t> seed;
  bool json = false, context_parallel = false;
};

struct ScoreArguments {
  ModelArguments model;
  TextArguments texts;
  ingot::ScoreOptions options;
  bool total = false;
  OutputArguments output;
};

struct TokenizeArguments {
  ModelArguments model;
  TextArguments texts;
  bool offsets = false;
};

struct InspectArguments {
  ModelArguments model;
  bool json = false, dot = false;
};

enum class Job { embed, classify, rerank, generate, tokenize };

// With neither `expected` nor `record`, the model's path and the texts are folders of test data.
struct CheckArguments {
  ModelArguments model{.options = {.precision = ingot::Precision::exact}};
  std::vector<Path> expected;
  std::optional<Path> record, junit;
  std::optional<double> rtol, atol;
  ingot::EmbedOptions options;
  // What to record.
  TextArguments texts;
  std::optional<Job> job;
  std::optional<std::string> query;
  std::optional<size_t> max_tokens;
  std::vector<std::string> inputs, dump;
};

struct CompareArguments {
  ModelArguments model;
  TextArguments texts;
  ingot::EmbedOptions options;
  bool json = false, layers = false;
  std::optional<ingot::Precision> level;  // the only one to compare with exact
  std::optional<Path> against;
  std::optional<std::string> query;
  std::vector<std::string> inputs, dump;
};

struct BenchArguments {
  ModelArguments model;
  int64_t batch = 1;
  std::optional<int64_t> length;
  std::vector<int64_t> lengths;
  std::optional<size_t> new_tokens, runs;
  double seconds = 2;
  std::vector<std::string> inputs;
  bool tensors = false, json = false, profile = false;
  std::optional<Path> trace;
};

// These throw ingot::Error on bad input.
Status execute(const RunArguments& arguments);
Status execute(const EmbedArguments& arguments);
Status execute(const RerankArguments& arguments);
Status execute(const ClassifyArguments& arguments);
Status execute(const FillMaskArguments& arguments);
Status execute(const GenerateArguments& arguments);
Status execute(const ScoreArguments& arguments);
Status execute(const TokenizeArguments& arguments);
Status execute(const InspectArguments& arguments);
Status execute(const CheckArguments& arguments);
Status execute(const CompareArguments& arguments);
Status execute(const BenchArguments& arguments);

// Gives what to do. For --help and --version, that is to print them.
std::function<Status()> parse_command_line(int count, const char* const* words);

}  // namespace run_model
