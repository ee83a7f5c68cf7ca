// What only the shim can arrange or count: missing devices, memory and recorded graphs.
#include "tests/cuda/shim/machine.h"

#include <gmock/gmock.h>

#include <utility>

#include "ops/elementwise.h"
#include "runtime/error.h"
#include "runtime/reference.h"
#include "tests/cuda/backends.h"

namespace ingot::cases {
namespace {

using shim::machine;

const Subject kSubject = cuda_subject(Precision::high);

template <class T>
std::string error_with(T& setting, T value, const std::function<void()>& work) {
  const T usual = std::exchange(setting, value);
  std::string message;
  try {
    work();
  } catch (const Error& error) {
    message = error.what();
  }
  setting = usual;
  return message;
}

TEST(Machine, AnUnusableOneIsRefusedWithTheCause) {
  const auto open = [] { kSubject.make_backend(); };
  EXPECT_THAT(error_with(machine.driver_version, 0, open), testing::HasSubstr("no NVIDIA driver"));
  EXPECT_THAT(error_with(machine.driver_version, 12040, open),
              testing::HasSubstr("supports CUDA 12.4"));
  EXPECT_THAT(error_with(machine.devices, 0, open), testing::HasSubstr("no device"));
  EXPECT_THAT(error_with(machine.generation, 7, open),
              testing::HasSubstr("8.0 or later, found 7.0"));
}

class Layer : public testing::Test {
 protected:
  Layer() { build_layers(g, {.count = 1}); }
  ~Layer() override {
    backend.reset();
    EXPECT_EQ(machine.memory_in_use, 0);
    EXPECT_EQ(machine.graphs_alive, 0);
  }

  Sketch g;
  std::unique_ptr<Backend> backend = kSubject.make_backend();
};

TEST_F(Layer, TooLittleMemoryIsAnErrorThatTheRunnerSurvives) {
  EXPECT_THAT(error_with(machine.memory, size_t{1000}, [&] { backend->compile(g.graph, nullptr); }),
              testing::HasSubstr("out of GPU memory"));
  const Compiled compiled(*backend, g.graph);
  const Sample sample = g.sample({4, 0});
  compiled.run({sample});
  EXPECT_THAT(error_with(machine.memory, machine.memory_in_use.load(),
                         [&] { compiled.run(g.samples({{200, 0}})); }),
              testing::HasSubstr("out of GPU memory"));
  require_close(compiled.run({sample})[0][0],
                evaluate_reference(g.graph, sample.inputs, sample.sizes)[0], kSubject.tolerance);
}

TEST_F(Layer, ProgramsShareTheirWeights) {
  const auto first = backend->compile(g.graph, nullptr);
  const size_t used = machine.memory_in_use;
  const auto second = backend->compile(g.graph, nullptr);
  EXPECT_EQ(machine.memory_in_use, used);
}

TEST_F(Layer, OneGraphServesABucketOfLengths) {
  const Compiled compiled(*backend, g.graph);
  compiled.run(g.samples({{30, 0}, {18, 0}, {10, 0}}));
  const int allocations = machine.allocations, made = machine.graphs_made,
            launches = machine.graph_launches;
  for (const std::vector<Sizes>& sizes :
       {std::vector<Sizes>{{1, 0}, {32, 0}, {20, 0}}, {{17, 0}, {17, 0}, {17, 0}, {13, 0}}}) {
    const std::vector<Sample> samples = g.samples(sizes);
    const Sample& last = samples.back();
    require_close(compiled.run(samples).back()[0],
                  evaluate_reference(g.graph, last.inputs, last.sizes)[0], kSubject.tolerance);
  }
  EXPECT_EQ(machine.graph_launches, launches + 2);
  EXPECT_EQ(machine.graphs_made, made);
  compiled.run(g.samples({{3, 0}}));
  EXPECT_EQ(machine.allocations, allocations);
}

TEST_F(Layer, ABrokenRecordingDoesNotFailItsRun) {
  const Compiled compiled(*backend, g.graph);
  const std::vector<Sample> samples = g.samples({{9, 0}});
  const Tensor expected = evaluate_reference(g.graph, samples[0].inputs, samples[0].sizes)[0];
  const int launches = machine.graph_launches;
  for (const bool breaks : {true, false, false}) {
    machine.breaks_recordings = breaks;
    require_close(compiled.run(samples)[0][0], expected, kSubject.tolerance);
  }
  EXPECT_EQ(machine.graph_launches, launches + 1);
}

TEST(Graphs, AreBoundedInNumber) {
  Sketch g;
  g.output(Elementwise{Function::negate}, {g.input({g.s})});
  g.output(Elementwise{Function::negate}, {g.input({g.t})});
  const auto backend = kSubject.make_backend();
  const Compiled compiled(*backend, g.graph);
  const int made = machine.graphs_made;
  for (int64_t s = 300; s > 0; s -= 16) {
    for (int64_t t = 300; t > 0; t -= 16) compiled.run(g.samples({{s, t}}));
  }
  EXPECT_GT(machine.graphs_made - made, 256);
  EXPECT_EQ(machine.graphs_alive, 256);
}

}  // namespace
}  // namespace ingot::cases
