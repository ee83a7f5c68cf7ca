// The machinery that the cases share.
#include "tests/backend_cases/harness.h"

#include <algorithm>
#include <cmath>

#include "ops/movement.h"
#include "runtime/error.h"
#include "runtime/reference.h"

namespace ingot::cases {
namespace {

constexpr size_t kGuardBytes = 256;
constexpr std::byte kGuard{0xCD};

}  // namespace

// NOLINTNEXTLINE(bugprone-random-generator-seed): cases must repeat
Sketch::Sketch() : s(graph.facts.add_symbol("s", 5)), t(graph.facts.add_symbol("t", 7)) {}

Tensor Sketch::random(DType type, std::vector<int64_t> shape, Uniform range) {
  Tensor tensor = Tensor::zeros(type, std::move(shape));
  if (type == DType::boolean) range = {0, 1};
  std::uniform_real_distribution<double> draw(range.low, range.high + (is_float(type) ? 0 : 1));
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double value = draw(generator_);
    tensor.set(i, is_float(type) ? value : std::floor(value));
  }
  return tensor;
}

Value Sketch::constant(std::vector<int64_t> shape, Uniform range, DType type) {
  return graph.add_constant(random(type, std::move(shape), range));
}

Value Sketch::unaligned_constant(std::vector<int64_t> shape) {
  Tensor tensor = random(DType::f32, std::move(shape));
  const Tensor room = Tensor::zeros(DType::u8, {std::ssize(tensor.bytes()) + 1});
  std::ranges::copy(tensor.bytes(), room.data + 1);
  tensor.data = room.data + 1;
  tensor.owner = room.owner;
  return graph.add_constant(tensor);
}

Value Sketch::weights(int64_t depth, int64_t columns) {
  const double limit = std::sqrt(3.0 / std::max<int64_t>(depth, 1));
  return constant({depth, columns}, {-limit, limit});
}

Value Sketch::input(Shape shape, DType type, Uniform range) {
  input_ranges_.push_back(range);
  return graph.add_input(std::format("input{}", graph.inputs().size()), type, std::move(shape));
}

Value Sketch::view(Value source, const Shape& shape, const Shape& strides, const Dim& offset) {
  return add(ViewOp{View::strided(shape, strides, offset)}, {source});
}

Value Sketch::reshape(Value source, const Shape& shape) {
  return add(ViewOp{View::dense(shape)}, {source});
}

Sample Sketch::sample(Sizes sizes) {
  Sample made{std::move(sizes)};
  for (size_t i = 0; const Value input : graph.inputs()) {
    made.inputs.push_back(
        random(input->type, evaluate(input->shape, made.sizes), input_ranges_[i++]));
  }
  return made;
}

std::vector<Sample> Sketch::samples(const std::vector<Sizes>& batch) {
  std::vector<Sample> made;
  made.reserve(batch.size());
  for (const Sizes& sizes : batch) made.push_back(sample(sizes));
  return made;
}

HostBatch::HostBatch(const Graph& graph, std::vector<Sample> samples)
    : graph_(graph),
      samples_(std::move(samples)),
      input_memory_(graph.inputs().size()),
      output_memory_(graph.outputs.size()) {
  for (const Sample& sample : samples_) sequences_.push_back({sample.sizes, sample.pages});
  for (size_t i = 0; std::vector<std::byte>& memory : input_memory_) {
    for (const Sample& sample : samples_) {
      const auto bytes = sample.inputs[i].bytes();
      memory.insert(memory.end(), bytes.begin(), bytes.end());
    }
    memory.shrink_to_fit();  // lets a sanitizer see reads past the end
    inputs_.push_back(memory.data());
    ++i;
  }
  for (size_t i = 0; const Value output : graph.outputs) {
    size_t size = 2 * kGuardBytes;
    for (const Sample& sample : samples_) {
      size += output->count().evaluate(sample.sizes) * size_of(output->type);
    }
    output_memory_[i].assign(size, kGuard);
    outputs_.push_back(output_memory_[i++].data() + kGuardBytes);
  }
}

std::vector<std::vector<Tensor>> HostBatch::results() const {
  std::vector<std::vector<Tensor>> results(samples_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::span memory(output_memory_[i]);
    for (const auto guard : {memory.first(kGuardBytes), memory.last(kGuardBytes)}) {
      if (std::ranges::count(guard, kGuard) != kGuardBytes) fail("output {} was overrun", i);
    }
    const std::byte* next = memory.data() + kGuardBytes;
    const Value output = graph_.outputs[i];
    for (size_t sequence = 0; sequence < samples_.size(); ++sequence) {
      const Tensor tensor =
          Tensor::zeros(output->type, evaluate(output->shape, samples_[sequence].sizes));
      std::copy_n(next, tensor.bytes().size(), tensor.data);
      next += tensor.bytes().size();
      results[sequence].push_back(tensor);
    }
  }
  return results;
}

Compiled::Compiled(Backend& backend, Graph& given, const Batch* probe) : graph(given) {
  given.prune();
  program = backend.compile(graph, probe);
  workspace = backend.make_workspace();
  runner = program->start(*workspace);
}

std::vector<std::vector<Tensor>> Compiled::run(std::vector<Sample> samples) const {
  const HostBatch memory(graph, std::move(samples));
  runner->run(memory.batch());
  return memory.results();
}

Tensor rows_of(const Tensor& whole, int64_t first, int64_t count) {
  Tensor part = whole;
  part.shape[1] = count;
  part.data += first * (whole.bytes().size() / whole.shape[1]);
  return part;
}

void require_close(const Tensor& found, const Tensor& expected, double tolerance) {
  const int64_t count = expected.count();
  if (found.shape != expected.shape) {
    fail("expected shape {}, found {}", to_string(expected.shape), to_string(found.shape));
  }
  double largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto value = expected.get<double>(i);
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  // A 16-bit result may round the other way.
  const double last_place = expected.type == DType::bf16  ? 0x1p-7
                            : expected.type == DType::f16 ? 0x1p-10
                                                          : 0;
  const double allowed = std::max(tolerance, last_place) * largest;
  for (int64_t i = 0; i < count; ++i) {
    const auto a = found.get<double>(i);
    const auto b = expected.get<double>(i);
    const bool close = is_float(expected.type) ? a == b || std::abs(a - b) <= allowed ||
                                                     (std::isnan(a) && std::isnan(b))
                                               : found.get<int64_t>(i) == expected.get<int64_t>(i);
    if (!close) fail("element {} of {}: expected {}, found {}", i, to_string(expected.shape), b, a);
  }
}

void check_samples(const Subject& subject, Graph& graph,
                   const std::vector<std::vector<Sample>>& batches) {
  const auto backend = subject.make_backend();
  const HostBatch probe_memory(graph, batches.back());
  const Batch probe = probe_memory.batch();
  const Compiled compiled(*backend, graph, &probe);
  for (const std::vector<Sample>& samples : batches) {
    const auto results = compiled.run(samples);
    for (size_t sequence = 0; const Sample& sample : samples) {
      const std::vector<Tensor> expected = evaluate_reference(graph, sample.inputs, sample.sizes);
      for (size_t i = 0; i < expected.size(); ++i) {
        const auto where = [&] {
          const auto& op = graph.outputs[i]->op;
          return std::format("output {} ({} {}), sequence {} of {} at sizes {}", i,
                             op ? op->name() : "", op ? op->attributes() : "", sequence,
                             samples.size(), to_string(sample.sizes));
        };
        in_context(where,
                   [&] { require_close(results[sequence][i], expected[i], subject.tolerance); });
      }
      ++sequence;
    }
  }
}

void check_ragged(const Subject& subject, Sketch& sketch, int64_t longest) {
  check_samples(subject, sketch.graph,
                {sketch.samples({{1, 1}}), sketch.samples({{longest, 9}}), sketch.samples({{0, 2}}),
                 sketch.samples({{5, 7}, {0, 3}, {33, 1}, {2, longest}, {13, 0}})});
}

Case graph_case(std::string name, std::function<void(Sketch&)> build, int64_t longest) {
  return {std::move(name), [build = std::move(build), longest](const Subject& subject) {
            Sketch sketch;
            build(sketch);
            check_ragged(subject, sketch, longest);
          }};
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  add_operator_cases(cases);
  add_matmul_cases(cases);
  add_attention_cases(cases);
  return cases;
}

}  // namespace ingot::cases
