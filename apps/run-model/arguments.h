// Each command's arguments, and the function that runs it.
#pragma once

#include <filesystem>
#include <functional>

#include <ingot/ingot.h>

namespace run_model {

enum Status { kDone = 0, kComparisonFailed = 1, kBadInput = 2 };

using Path = std::filesystem::path;

struct ModelArguments {
  Path path;
  ingot::ModelOptions options;

  ingot::Model load() const { return ingot::Model(path, options); }
};

struct TextArguments {
  std::vector<std::string> texts;
  std::optional<std::string> input, text_field, id_field;
};

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  std::optional<Path> output;
};

struct EmbedArguments {
  ModelArguments model;
  TextArguments texts;
  ingot::EmbedOptions options;
  std::optional<Path> output;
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
  bool json = false;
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

struct CheckArguments {
  std::vector<Path> folders;
  ingot::ModelOptions options{.precision = ingot::Precision::exact};
  std::optional<double> rtol, atol;
};

struct CompareArguments {
  ModelArguments model;
  TextArguments texts;
  ingot::EmbedOptions options;
  bool json = false;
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
Status execute(const FillMaskArguments& arguments);
Status execute(const GenerateArguments& arguments);
Status execute(const TokenizeArguments& arguments);
Status execute(const InspectArguments& arguments);
Status execute(const CheckArguments& arguments);
Status execute(const CompareArguments& arguments);
Status execute(const BenchArguments& arguments);

// Gives what to do. For --help and --version, that is to print them.
std::function<Status()> parse_command_line(int count, const char* const* words);

}  // namespace run_model
