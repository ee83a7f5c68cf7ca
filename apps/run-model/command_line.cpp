// The commands and their options.
#include <CLI/CLI.hpp>

#include <charconv>
#include <cmath>
#include <span>

#include "arguments.h"
#include "io/console.h"

namespace run_model {
namespace {

using Action = std::function<Status()>;

// CLI11 reads "[a,b]" as a list, and gives "{}", "%%" and "++" meanings of its own. A user's text
// must stay text, so such values cross the parser behind this mark.
constexpr char kLiteralMark = '\x01';

std::string mark_literal(std::string word) {
  const size_t start = word.starts_with("--") ? word.find('=') + 1 : 0;
  const std::string_view value = std::string_view(word).substr(start);
  if (value.starts_with('[') || value.starts_with(kLiteralMark) || value == "{}" || value == "%%" ||
      value == "++" || (start > 0 && value.empty())) {
    word.insert(start, 1, kLiteralMark);
  }
  return word;
}

// CLI11 takes its words last first. It would end the command at a "--" that follows a text, so the
// words after one are marked instead.
std::vector<std::string> words_to_parse(std::span<const char* const> words) {
  std::vector<std::string> marked;
  bool options_ended = false;
  std::string previous;
  for (const std::string word : words) {
    if (options_ended) {
      marked.push_back(kLiteralMark + word);
    } else if (word == "--" && previous != "--stop" && previous != "--prompt") {
      options_ended = true;
    } else {
      previous = marked.emplace_back(mark_literal(word));
    }
  }
  return {marked.rbegin(), marked.rend()};
}

std::string unmark_literal(std::string value) {
  if (value.starts_with(kLiteralMark)) value.erase(0, 1);
  return value;
}

template <class Value, class Target>
void add_choice(CLI::App& command, const std::string& name, Target& target,
                const std::vector<std::pair<std::string, Value>>& choices,
                const std::string& help) {
  const auto set = [&target, choices](const std::string& chosen) {
    for (const auto& [word, value] : choices) {
      if (word == chosen) target = value;
    }
  };
  command.add_option_function<std::string>(name, set, help)->check(CLI::IsMember(choices));
}

// CLI11 reads 010 as octal and 0x10 as hexadecimal, and its ranges let NaN through. So it gets only
// numbers that have been read here, in decimal.
template <class Number>
CLI::Validator decimal_of_at_least(int least) {
  const auto rewrite = [least](std::string& word) {
    Number value = 0;
    const char* end = word.data() + word.size();
    const auto read = std::from_chars(word.data() + word.starts_with('+'), end, value);
    if (read.ec != std::errc() || read.ptr != end || !std::isfinite(value) ||
        value < static_cast<Number>(least)) {
      return fmt::format("expected a {}number of at least {}, found \"{}\"",
                         std::is_integral_v<Number> ? "whole " : "", least, word);
    }
    word = fmt::to_string(value);
    return std::string();
  };
  return {rewrite, ""};
}

template <class Target>
CLI::Option* add_number(CLI::App& command, const std::string& name, Target& target, int least,
                        const std::string& help) {
  constexpr bool kIsReal = std::is_floating_point_v<Target> ||
                           std::is_same_v<Target, std::optional<float>> ||
                           std::is_same_v<Target, std::optional<double>>;
  return command.add_option(name, target, help)
      ->transform(decimal_of_at_least<std::conditional_t<kIsReal, double, uint64_t>>(least))
      ->type_name("N");
}

void add_running(CLI::App& command, ingot::ModelOptions& options) {
  using ingot::Device, ingot::Precision;
  add_choice<Precision>(command, "--precision", options.precision, kPrecisions,
                        options.precision == Precision::exact ? "Default: exact" : "Default: high");
  add_number(command, "--threads", options.threads, 1, "Default: all that this process may use");
  add_choice<Device>(command, "--device", options.device,
                     {{"cpu", Device::cpu}, {"cuda", Device::cuda}}, "Default: cpu");
  command.add_flag_callback(
      "--no-fusion", [&options] { options.fusion = false; }, "Run the graph's operators unfused");
}

void add_model_path(CLI::App& command, ModelArguments& model) {
  command.add_option("MODEL", model.path, "An .onnx file, its folder, or a Hugging Face name")
      ->required();
  command.add_option("--file", model.options.file, "Which .onnx file of the folder");
  command.add_option("--revision", model.options.revision, "A name's branch, tag or commit (main)");
  command.add_flag("--offline", model.options.offline, "Look for a name only in the cache");
}

void add_model(CLI::App& command, ModelArguments& model) {
  add_model_path(command, model);
  add_running(command, model.options);
}

void add_texts(CLI::App& command, TextArguments& texts) {
  auto* given = command.add_option("TEXTS", texts.texts, "Put -- before any that start with -");
  auto* input =
      command.add_option("--input", texts.input, "A text a line, or .jsonl; - is standard input");
  input->type_name("FILE")->excludes(given);
  command.add_option("--text-field", texts.text_field, "The text's key in JSON Lines (text)")
      ->needs(input);
  command.add_option("--id-field", texts.id_field, "A key whose value each result carries as id")
      ->needs(input);
  command.add_flag("--lines", texts.lines, "Each line is a text, even if it looks like a table")
      ->needs(input)
      ->excludes("--text-field", "--id-field");
}

CLI::Option* add_output(CLI::App& command, OutputArguments& output, const std::string& help) {
  auto* path = command.add_option("-o,--output", output.path, help + ". Without it, JSON Lines");
  add_number(command, "--shard-size", output.shard_size, 1, "Texts in each shard (10000)");
  return path;
}

void add_pooling(CLI::App& command, ingot::EmbedOptions& options) {
  add_choice(command, "--pooling", options.pooling, kPoolings,
             "Needed if the model's files do not say");
}

template <class Options>
void add_prompts(CLI::App& command, Options& options, const std::string& help) {
  // CLI11 would take an empty value for none, but it turns a default prompt off.
  auto* prompt = command.add_option_function<std::string>(
      "--prompt", [&options](const std::string& text) { options.prompt = text; }, help);
  command.add_option("--prompt-name", options.prompt_name, "Use one of the model's own prompts")
      ->excludes(prompt);
}

template <class Options>
void add_sizes(CLI::App& command, Options& options, const std::string& items) {
  add_number(command, "--max-length", options.max_length, 1,
             "Cut " + items + " to this many tokens");
  add_number(command, "--batch-size", options.batch_size, 1, "Most " + items + " to run together");
}

void add_embedding(CLI::App& command, ingot::EmbedOptions& options) {
  add_pooling(command, options);
  command.add_flag("--normalize,!--no-normalize", options.normalize, "Scale to unit length");
  add_prompts(command, options, "Put this before each text");
  add_number(command, "--dimensions", options.dimensions, 1, "Keep only the first dimensions");
  add_sizes(command, options, "texts");
}

// A command that also takes texts has --input for those.
CLI::Option* add_tensor_inputs(CLI::App& command, std::vector<std::string>& inputs,
                               const char* names = "-i,--input") {
  return command.add_option(names, inputs, "NAME=FILE.npy, or FILE.npz for several; repeatable")
      ->allow_extra_args(false);
}

CLI::Option* add_dump(CLI::App& command, std::vector<std::string>& patterns) {
  return command
      .add_option("--dump", patterns, "Inner tensors, by their or their node's name; repeatable")
      ->type_name("GLOB")
      ->allow_extra_args(false);
}

void describe(CLI::App& command, RunArguments& arguments) {
  add_model(command, arguments.model);
  add_tensor_inputs(command, arguments.inputs);
  add_dump(command, arguments.dump);
  command.add_option("-o,--output", arguments.output, "An .npz file. Without it, print a summary");
}

void describe(CLI::App& command, EmbedArguments& arguments) {
  add_model(command, arguments.model);
  add_texts(command, arguments.texts);
  add_output(command, arguments.output, "An .npy file, or DIR/ for shards that resume");
  add_embedding(command, arguments.options);
}

void describe(CLI::App& command, RerankArguments& arguments) {
  add_model(command, arguments.model);
  command.add_option("QUERY", arguments.query, "What the texts are scored against")->required();
  add_texts(command, arguments.texts);
  add_number(command, "--top-k", arguments.top_k, 1, "Print only this many of the best");
  command.add_flag("--logits", arguments.options.logits, "Leave out the model's activation");
  add_prompts(command, arguments.options, "Put this before the query");
  add_sizes(command, arguments.options, "pairs");
}

void describe(CLI::App& command, ClassifyArguments& arguments) {
  add_model(command, arguments.model);
  add_texts(command, arguments.texts);
  add_number(command, "--top-k", arguments.top_k, 1, "List this many of the best labels");
  add_output(command, arguments.output, "DIR/, for shards that resume");
  add_sizes(command, arguments.options, "texts");
}

void describe(CLI::App& command, FillMaskArguments& arguments) {
  add_model(command, arguments.model);
  command.add_option("TEXT", arguments.text, "A text with the model's mask token")->required();
  add_number(command, "--top-k", arguments.top_k, 1, "Candidates for each mask (5)");
  command.add_flag("--json", arguments.json, "A JSON line for each mask");
}

void add_cache_tokens(CLI::App& command, size_t& tokens) {
  add_number(command, "--cache-tokens", tokens, 1,
             "Most positions in the cache. Default: what half of the spare memory holds");
}

void describe(CLI::App& command, GenerateArguments& arguments) {
  ingot::GenerateOptions& options = arguments.options;
  add_model(command, arguments.model);
  add_texts(command, arguments.texts);
  add_number(command, "--max-tokens", options.max_tokens, 0,
             "Most new tokens (the model's, or 64)");
  add_number(command, "--temperature", options.temperature, 0,
             "0 is greedy. Default: the model's, or else 0, or 1 with a filter such as --top-k");
  add_number(command, "--top-k", options.top_k, 0, "Draw from this many likeliest tokens");
  add_number(command, "--top-p", options.top_p, 0, "Draw from the likeliest that sum to this");
  add_number(command, "--min-p", options.min_p, 0, "Drop tokens below this share of the likeliest");
  add_number(command, "--repetition-penalty", options.repetition_penalty, 0,
             "Above 1, makes tokens of the text so far less likely");
  add_number(command, "--seed", arguments.seed, 0, "Makes the draws repeatable");
  command.add_option("--stop", options.stop, "End the text before this string; repeatable")
      ->allow_extra_args(false);
  command.add_flag("--ignore-eos", options.ignore_eos, "Go on past the end token");
  add_number(command, "--batch-size", options.batch_size, 1, "Most prompts to run together");
  add_cache_tokens(command, options.cache_tokens);
  command.add_flag("--json", arguments.json, "A JSON line for each prompt");
  command.add_flag("--context-parallel", arguments.context_parallel,
                   "Under mpirun, split each prompt and its cache between the ranks");
}

void describe(CLI::App& command, ScoreArguments& arguments) {
  ingot::ScoreOptions& options = arguments.options;
  add_model(command, arguments.model);
  add_texts(command, arguments.texts);
  command.add_flag("--add-start-token", options.add_start_token, "Score the first token too");
  add_number(command, "--stride", options.stride, 1, "Read long texts in windows this far apart");
  add_number(command, "--batch-size", options.batch_size, 1, "Most texts to run together");
  add_cache_tokens(command, options.cache_tokens);
  auto* output = add_output(command, arguments.output, "DIR/, for shards that resume");
  command.add_flag("--total", arguments.total, "Only one line, for all the texts together")
      ->excludes(output);
}

void describe(CLI::App& command, TokenizeArguments& arguments) {
  add_model_path(command, arguments.model);
  add_texts(command, arguments.texts);
  command.add_flag("--offsets", arguments.offsets, "Add each token's place, in characters");
}

void describe(CLI::App& command, InspectArguments& arguments) {
  add_model(command, arguments.model);
  auto* json = command.add_flag("--json", arguments.json, "Everything, node by node");
  command.add_flag("--dot", arguments.dot, "Draw the graph before and after fusion, for Graphviz")
      ->excludes(json);
}

void describe(CLI::App& command, CheckArguments& arguments) {
  add_model(command, arguments.model);
  add_texts(command, arguments.texts);
  command.get_option("MODEL")->description(
      "An .onnx file, its folder or a name. Without --expect or --record, a folder of ONNX test "
      "data");
  command.get_option("TEXTS")->description("Texts to record, or further folders of test data");
  command
      .add_option("--expect", arguments.expected, "Recorded results, .npz or .jsonl; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_option("--record", arguments.record, "Write this model's results, .npz or .jsonl")
      ->type_name("FILE");
  command.add_option("--junit", arguments.junit, "Write a report for CI")->type_name("FILE");
  add_number(command, "--rtol", arguments.rtol, 0, "Relative tolerance (1e-3)");
  add_number(command, "--atol", arguments.atol, 0, "Absolute tolerance (1e-7)");
  add_embedding(command, arguments.options);
  add_choice<Job>(command, "--job", arguments.job,
                  {{"embed", Job::embed},
                   {"classify", Job::classify},
                   {"rerank", Job::rerank},
                   {"generate", Job::generate},
                   {"tokenize", Job::tokenize}},
                  "What to record of each text. Default: the model's own job");
  command.add_option("--query", arguments.query, "Record a reranker's scores against this");
  add_number(command, "--max-tokens", arguments.max_tokens, 1, "Most new tokens to record (32)");
  add_tensor_inputs(command, arguments.inputs, "-i");
  add_dump(command, arguments.dump);
}

void describe(CLI::App& command, CompareArguments& arguments) {
  add_model(command, arguments.model);
  command.remove_option(command.get_option("--precision"));
  add_choice(command, "--precision", arguments.level, kPrecisions, "Only this level. Default: all");
  add_texts(command, arguments.texts);
  add_pooling(command, arguments.options);
  command.add_flag("--json", arguments.json, "A JSON line for each level, or each tensor");
  auto* layers = command.add_flag("--layers", arguments.layers, "The error after each layer");
  layers->excludes("--pooling");
  command.add_option("--query", arguments.query, "For a reranker. Default: the first text")
      ->excludes("--pooling", "--layers");
  command.add_option("--against", arguments.against, "Compare with this model, at exact")
      ->type_name("MODEL")
      ->excludes("--precision")
      ->needs(layers);
  add_tensor_inputs(command, arguments.inputs, "-i")->needs(layers)->excludes("TEXTS", "--input");
  add_dump(command, arguments.dump)->needs(layers);
}

void describe(CLI::App& command, BenchArguments& arguments) {
  add_model(command, arguments.model);
  auto* batch = add_number(command, "--batch", arguments.batch, 1, "Sequences in the batch (1)");
  auto* length =
      add_number(command, "--length", arguments.length, 1, "Tokens in each (128; a prompt, 32)");
  auto* lengths =
      add_number(command, "--lengths", arguments.lengths, 1, "One batch of these lengths: a,b,c");
  lengths->delimiter(',')->allow_extra_args(false)->excludes(batch)->excludes(length);
  auto* new_tokens = add_number(command, "--new-tokens", arguments.new_tokens, 1,
                                "Tokens to generate after each prompt (64)");
  command.add_flag("--tensors", arguments.tensors, "Run a text model as `run` does")
      ->excludes(lengths)
      ->excludes(new_tokens);
  add_tensor_inputs(command, arguments.inputs);
  auto* runs = add_number(command, "--runs", arguments.runs, 1, "Time exactly this many runs");
  add_number(command, "--seconds", arguments.seconds, 0, "Time runs for this long (2)")
      ->excludes(runs);
  command.add_flag("--profile", arguments.profile,
                   "Add each kernel's share of the time and of the peak");
  command.add_option("--trace", arguments.trace, "Write one run as a Chrome trace")
      ->type_name("FILE");
  command.add_flag("--json", arguments.json, "One JSON object");
}

template <class Arguments>
void add_command(CLI::App& app, Action& action, const char* name, const char* help) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand(name, help);
  describe(command, *arguments);
  command.add_flag_callback("-v,--verbose", show_all_messages, "Show the library's messages");
  for (CLI::Option* option : command.get_options()) {
    if (option->get_expected_max() > 0) option->transform(unmark_literal);
  }
  command.callback([&action, arguments] { action = [arguments] { return execute(*arguments); }; });
}

Action printing(const std::string& text) {
  return [text] {
    print(text);
    return kDone;
  };
}

}  // namespace

Action parse_command_line(int count, const char* const* words) {
  CLI::App app("Runs transformer models from ONNX files.", "run-model");
  app.set_version_flag("--version", fmt::format("run-model {}", ingot::version()));
  app.require_subcommand(0, 1);
  Action action;
  add_command<RunArguments>(app, action, "run", "Tensors in, every output of the graph out");
  add_command<EmbedArguments>(app, action, "embed", "A vector for each text");
  add_command<RerankArguments>(app, action, "rerank", "Order texts by their score against a query");
  add_command<ClassifyArguments>(app, action, "classify", "The label or the entities of each text");
  add_command<FillMaskArguments>(app, action, "fill-mask", "The likeliest words for each mask");
  add_command<GenerateArguments>(app, action, "generate", "Continue each prompt");
  add_command<ScoreArguments>(app, action, "score", "Log-probabilities and perplexity");
  add_command<TokenizeArguments>(app, action, "tokenize", "The token ids of each text");
  add_command<InspectArguments>(app, action, "inspect", "What fused, and which kernels run");
  add_command<CheckArguments>(app, action, "check",
                              "Compare with recorded results, or record them");
  add_command<CompareArguments>(app, action, "compare", "Each precision's error and speed");
  add_command<BenchArguments>(app, action, "bench", "Latency, throughput and memory");

  try {
    app.parse(words_to_parse({words + std::min(count, 1), words + count}));
  } catch (const CLI::CallForHelp&) {
    return printing(app.help());
  } catch (const CLI::CallForVersion&) {
    return printing(app.version() + "\n");
  } catch (const CLI::ParseError& error) {
    std::string message = error.what();
    std::erase(message, kLiteralMark);
    fail("{} (see --help)", message);
  }
  if (!action) fail("no command was given (see --help)");
  return action;
}

}  // namespace run_model
