// Embedding, generation and plain runs, each on input that needs no tokenizer.
#include "commands/workload.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <random>
#include <span>

#include <nlohmann/json.hpp>

#include "io/console.h"
#include "io/tensor_files.h"

namespace run_model {
namespace {

using ingot::Model, ingot::Port, ingot::Shape, ingot::Tensor, ingot::TokenIds, ingot::Type;

constexpr int64_t kDefaultLength = 128, kDefaultPromptLength = 32, kMaxTokens = 1 << 26;
constexpr size_t kDefaultNewTokens = 64;

std::vector<int64_t> sequence_lengths(const BenchArguments& arguments, int64_t default_length) {
  const int64_t length = arguments.length.value_or(default_length);
  const double tokens = arguments.lengths.empty() ? 1.0 * arguments.batch * length
                                                  : std::accumulate(arguments.lengths.begin(),
                                                                    arguments.lengths.end(), 0.0);
  if (tokens > kMaxTokens) fail("{} tokens are over the limit of {}", tokens, kMaxTokens);
  return arguments.lengths.empty() ? std::vector(arguments.batch, length) : arguments.lengths;
}

std::vector<TokenIds> synthetic_ids(const std::vector<int64_t>& lengths, size_t vocabulary_size) {
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the same in every run
  std::uniform_int_distribution<int32_t> any_id(0, std::max<size_t>(vocabulary_size, 2) - 1);
  std::vector<TokenIds> sequences;
  for (const int64_t length : lengths) {
    std::ranges::generate(sequences.emplace_back(length), [&] { return any_id(random); });
  }
  return sequences;
}

class Embedding final : public Workload {
 public:
  Embedding(const Model& model, const BenchArguments& arguments)
      : embedder_(model, {.pooling = ingot::Pooling::mean}) {
    job = "embed";
    lengths = sequence_lengths(arguments, kDefaultLength);
    texts_ = synthetic_ids(lengths, embedder_.vocabulary_size());
    vectors_.resize(texts_.size() * embedder_.dimensions());
  }

  Timing run() override {
    const Stopwatch watch;
    embedder_.encode_tokens(texts_, vectors_.data());
    return {watch.seconds()};
  }
  ingot::Profiler profiler() override { return embedder_.profiler(); }

 private:
  ingot::Embedder embedder_;
  std::vector<TokenIds> texts_;
  std::vector<float> vectors_;
};

class Generation final : public Workload {
 public:
  Generation(const Model& model, const BenchArguments& arguments) : generator_(model) {
    job = "generate";
    lengths = sequence_lengths(arguments, kDefaultPromptLength);
    new_tokens = arguments.new_tokens.value_or(kDefaultNewTokens);
    prompts_ = synthetic_ids(lengths, generator_.vocabulary_size());
  }

  Timing run() override {
    const ingot::GenerateOptions options{.max_tokens = new_tokens,
                                         .temperature = 0,
                                         .ignore_eos = true,
                                         .batch_size = prompts_.size(),
                                         .repetition_penalty = 1};
    std::vector<size_t> counts(prompts_.size());
    size_t waiting = prompts_.size();
    Timing timing;
    const Stopwatch watch;
    generator_.stream_tokens(prompts_, options, [&](const ingot::GenerationEvent& event) {
      if (!event.token) return true;
      if (waiting == 0) ++timing.decoded_tokens;
      if (counts[event.prompt]++ == 0 && --waiting == 0) timing.prompt_seconds = watch.seconds();
      return true;
    });
    timing.seconds = watch.seconds();
    if (const size_t fewest = std::ranges::min(counts); fewest < new_tokens) {
      fail("the model's positions end after {} of {} new tokens; lower --length or --new-tokens",
           fewest, new_tokens);
    }
    return timing;
  }
  ingot::Profiler profiler() override { return generator_.profiler(); }

 private:
  ingot::Generator generator_;
  std::vector<TokenIds> prompts_;
};

// A size is a sum of numbers and of free sizes, whose names say what they count.
int64_t synthetic_size(std::string_view size, bool is_first_axis, const BenchArguments& arguments) {
  constexpr std::string_view kPlus = " + ";
  if (const size_t plus = size.find(kPlus); plus != std::string_view::npos) {
    return synthetic_size(size.substr(0, plus), is_first_axis, arguments) +
           synthetic_size(size.substr(plus + kPlus.size()), false, arguments);
  }
  int32_t number = 0;
  if (std::from_chars(size.begin(), size.end(), number).ptr == size.end()) return number;
  const auto mentions = [&](const char* word) { return size.find(word) != std::string_view::npos; };
  if (mentions("past")) return 0;
  const bool is_batch = mentions("batch") || (is_first_axis && !mentions("seq"));
  return is_batch ? arguments.batch : arguments.length.value_or(kDefaultLength);
}

// Files declare sizes as free that their graphs fix, so the plan's sizes are used.
std::map<std::string, Shape> synthetic_shapes(const Model& model, const BenchArguments& arguments) {
  std::map<std::string, Shape> shapes;
  const nlohmann::json plan = nlohmann::json::parse(model.inspect());
  for (const nlohmann::json& node : plan["nodes"]) {
    if (!node.contains("sizes")) continue;
    Shape& shape = shapes[node["name"]];
    for (const nlohmann::json& size : node["sizes"]) {
      shape.push_back(synthetic_size(size.get<std::string>(), shape.empty(), arguments));
    }
  }
  return shapes;
}

// Integers are ones, which suit both an index and a mask.
Tensor synthetic_tensor(Type type, const Shape& shape, std::mt19937& random) {
  const Tensor tensor = Tensor::zeros(Type::float32, shape);
  std::normal_distribution<float> normal;
  std::ranges::generate(std::span(tensor.data<float>(), tensor.count()),
                        [&] { return is_float(type) ? normal(random) : 1; });
  return tensor.convert(type);
}

class TensorRun final : public Workload {
 public:
  TensorRun(const Model& model, const BenchArguments& arguments)
      : session_(model), inputs_(read_inputs(arguments.inputs, model)) {
    if (!arguments.lengths.empty() || arguments.new_tokens) {
      fail("--lengths and --new-tokens need a model that embeds or generates, and no -i");
    }
    job = "run";
    std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the same in every run
    std::map<std::string, Shape> shapes;
    for (const Port& port : model.inputs()) {
      if (!inputs_.contains(port.name)) {
        if (port.has_default) continue;
        if (shapes.empty()) shapes = synthetic_shapes(model, arguments);
        if (!shapes.contains(port.name)) fail("input \"{}\" needs a value; use -i", port.name);
        inputs_[port.name] = synthetic_tensor(port.type, shapes[port.name], random);
      }
      const Shape shape = inputs_[port.name].shape();
      input_shapes.emplace_back(port.name, shape);
      if (port.name == "input_ids" && shape.size() == 2) lengths.assign(shape[0], shape[1]);
    }
  }

  Timing run() override {
    const Stopwatch watch;
    session_.run(inputs_);
    return {watch.seconds()};
  }
  ingot::Profiler profiler() override { return session_.profiler(); }

 private:
  ingot::Session session_;
  ingot::NamedTensors inputs_;
};

bool runs_text(const Model& model, const BenchArguments& arguments) {
  return model.takes_tokens() && !arguments.tensors && arguments.inputs.empty();
}

bool generates(const Model& model, const BenchArguments& arguments) {
  return runs_text(model, arguments) && (model.takes_past() || arguments.new_tokens);
}

}  // namespace

std::unique_ptr<Workload> make_workload(const Model& model, const BenchArguments& arguments) {
  if (generates(model, arguments)) return std::make_unique<Generation>(model, arguments);
  if (runs_text(model, arguments) && model.outputs().at(0).name != "logits") {
    return std::make_unique<Embedding>(model, arguments);
  }
  return std::make_unique<TensorRun>(model, arguments);
}

std::optional<BenchArguments> with_halved_defaults(const Model& model, BenchArguments arguments,
                                                   int halvings) {
  const bool is_generation = generates(model, arguments);
  const int64_t length = (is_generation ? kDefaultPromptLength : kDefaultLength) >> halvings;
  const bool has_length = arguments.length || !arguments.lengths.empty();
  const bool has_new_tokens = arguments.new_tokens || !is_generation;
  if (length == 0 || (has_length && has_new_tokens)) return std::nullopt;
  if (!has_length) arguments.length = length;
  if (!has_new_tokens) arguments.new_tokens = kDefaultNewTokens >> halvings;
  return arguments;
}

}  // namespace run_model
