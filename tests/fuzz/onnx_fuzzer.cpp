// Any bytes as an ONNX file: parsed, lowered, fused and planned, and run if that is little work.
#include <algorithm>
#include <cmath>

#include "engine/token_inputs.h"
#include "engine/token_session.h"
#include "ops/work.h"
#include "runtime/error.h"
#include "runtime/os/mapped_file.h"
#include "tests/fuzz/harness.h"

namespace ingot {
namespace {

constexpr int64_t kFewElements = 30'000;

// The seeds keep their weights in this file, so that mutations go to their structure.
bool write_weights() {
  std::vector<float> weights(size_t{1} << 16);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = std::sin(static_cast<float>(i)) / 4;
  write_file(scratch_folder() / "weights",
             {reinterpret_cast<const char*>(weights.data()), weights.size() * sizeof(float)});
  return true;
}

// A graph may ask for any amount of arithmetic, and that is no fault.
bool is_little_work(const Graph& graph) {
  const Sequence example{graph.facts.examples()};
  return std::ranges::all_of(graph.nodes(), [&](Value node) {
    int64_t count = 1;  // of an empty tensor's other axes too
    for (const Dim& size : node->shape) count *= std::max<int64_t>(graph.facts.example(size), 1);
    return count < kFewElements && (!node->op || work_of(node, {&example, 1}).operations < 3e6);
  });
}

// Sizes of one name are equal, and a name that ends in a digit has that size.
Tensor example_for(const Port& port) {
  std::vector<int64_t> shape;
  for (const auto& [value, name] : port.shape.value_or(std::vector<DeclaredSize>(2))) {
    shape.push_back(value.value_or(name.size() == 2   ? name[1] & 15
                                   : name.size() == 1 ? name[0] & 3
                                                      : 3));
  }
  if (element_count(shape) > kFewElements) fail("the input is too large to try");
  const Tensor tensor = Tensor::zeros(port.type, shape);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) tensor.set<int64_t>(i, (i + 1) % 3);
  return tensor;
}

void run_tensors(const Model& model) {
  std::vector<Tensor> tensors(model.inputs().size());
  std::vector<const Tensor*> inputs;
  for (const Port& port : model.inputs()) {
    inputs.push_back(port.has_default ? nullptr : &(tensors[inputs.size()] = example_for(port)));
  }
  const auto plan = plan_for_tensors(model.source(), inputs, model.options().fusion);
  std::vector<int64_t> bindings;
  require(plan->bind(inputs, bindings), "a plan accepts the inputs that it was made for");
  if (!is_little_work(plan->graph)) return;
  model.compile(*plan, nullptr);

  std::vector<const void*> input_data;
  plan->gather_inputs(inputs, input_data);
  std::vector<void*> outputs;
  for (const Value node : plan->graph.outputs) {
    tensors.push_back(Tensor::zeros(node->type, evaluate(node->shape, bindings)));
    outputs.push_back(tensors.back().data);
  }
  const Sequence whole{bindings};
  const auto workspace = model.make_workspace();
  plan->program->start(*workspace)->run({{&whole, 1}, input_data, outputs});
}

void run_tokens(const std::shared_ptr<const Model>& model, const TokenJob& job) {
  constexpr int32_t kIds[] = {1, 2, 3, 4, 5}, kPages[] = {0};
  constexpr int64_t kRows[] = {0, 4};
  const TokenRequest request{.ids = kIds, .rows = kRows, .pages = kPages};
  const auto plan = plan_for_tokens(model->source(), job, nullptr, model->options().fusion);
  if (plan->cache_refusal || !is_little_work(plan->graph)) return;
  TokenSession(std::make_shared<TokenModel>(model)).run(job, {&request, 1});
}

// The size of the input chooses among the ways to use it.
void use(std::string_view bytes) {
  const size_t choice = bytes.size();
  const auto copy = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  const auto model = std::make_shared<const Model>(
      scratch_folder() / kNameInMemory,
      ModelOptions{.backend = {static_cast<Precision>(choice % 3), 1}, .fusion = choice % 7 > 0},
      std::make_shared<MappedFile>(std::as_bytes(std::span(*copy)), copy));
  // With an input of rank 4, a failure to guess the sizes is followed by hundreds more guesses.
  const auto has_rank_4 = [](const Port& port) { return port.shape && port.shape->size() == 4; };
  if (choice % 11 == 0 && std::ranges::none_of(model->inputs(), has_rank_4)) {
    plan_for_typical_tensors(model->source(), true);
    return;
  }
  if (!takes_tokens(model->source()) || choice % 2 == 0) return run_tensors(*model);
  run_tokens(model, {.readout = static_cast<Readout>(choice / 6 % 6), .cached = choice % 5 < 2});
}

}  // namespace
}  // namespace ingot

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  [[maybe_unused]] static const bool ready = ingot::write_weights();
  try {
    ingot::use(ingot::text_of(data, size));
  } catch (const ingot::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
