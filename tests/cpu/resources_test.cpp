// What a run costs besides time: allocations, memory, idle threads, and what a fork leaves.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <thread>

#include "ops/along_axis.h"
#include "ops/cpu/cpu_backend.h"
#include "ops/elementwise.h"
#include "ops/generators.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "tests/backend_cases/harness.h"
#include "tests/support/allocation_count.h"

namespace ingot::cases {
namespace {

int64_t mapped_pages() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages;
}

// A decoder with the operators that stand round real ones.
struct Decoder {
  explicit Decoder(BackendOptions options) : backend(make_cpu_backend(options)) {
    build_layers(g, {.causal = true, .cached = true});
    const Value positions = g.add(Range{View::strided({1, g.s}, {0, 1}, g.t)}, {});
    const Value table = g.add(Gather{0}, {g.constant({256, 96}), g.add(Scan{0}, {positions})});
    const Value sum = g.add(Elementwise{Function::add}, {g.graph.outputs[0], table});
    const Value turned = g.view(g.add(Concat{2}, {sum, sum}), {192, g.s}, {1, 192});
    g.output(Reduce{Reduction::mean, 1}, {sum});
    g.output(Reduce{Reduction::arg_max, 1}, {g.add(Softmax{1}, {turned})});
    g.output(Elementwise{Function::less}, {positions, g.add(ShapeOp{{g.s}, {1}}, {})});
    g.output(MatMul{}, {g.constant({32, 1}), g.add(Elementwise{Function::cast}, {positions})});
    const HostBatch probe(g.graph, samples(32, 2));
    const Batch batch = probe.batch();
    compiled.emplace(*backend, g.graph, &batch);
  }

  std::vector<Sample> samples(int64_t length, int32_t count) {
    std::vector<Sample> made = g.samples(std::vector<Sizes>(count, {length, 0}));
    for (int32_t i = 0; i < count; ++i) made[i].pages = {3 * i, 3 * i + 1, 3 * i + 2};
    return made;
  }

  Sketch g;
  std::unique_ptr<Backend> backend;
  std::optional<Compiled> compiled;
};

TEST(Resources, AWarmRunAllocatesNothingAtAnyLength) {
  for (const BackendOptions options : {BackendOptions{Precision::exact, 1},
                                       {Precision::exact, 2},
                                       {Precision::high, 3},
                                       {Precision::fast, 2}}) {
    Decoder decoder(options);
    decoder.compiled->run(decoder.samples(190, 3));
    ASSERT_GT(allocations_so_far(), 0U);
    for (int64_t length = 1; length <= 190; length += 9) {
      const HostBatch memory(decoder.g.graph, decoder.samples(length, 1 + length % 3));
      const int64_t pages = mapped_pages();
      const size_t before = allocations_so_far();
      decoder.compiled->runner->run(memory.batch());
      ASSERT_EQ(allocations_so_far() - before, 0U)
          << length << " tokens, " << options.threads << " threads";
      ASSERT_LE(mapped_pages(), pages) << length << " tokens";
    }
  }
}

TEST(Resources, PackedWeightsGoWithTheirLastProgram) {
  const auto backend = make_cpu_backend({.precision = Precision::exact});
  int64_t settled = 0;
  for (int64_t depth = 500; depth < 560; ++depth) {
    Sketch g;
    g.output(MatMul{},
             {g.input({g.s, depth}),
              g.graph.add(ViewOp{View::strided({depth, 2048}, {0, 1})}, {g.constant({2048})})});
    const Compiled compiled(*backend, g.graph);
    if (depth == 510) settled = mapped_pages();
  }
#ifndef __SANITIZE_ADDRESS__  // which holds on to freed memory
  EXPECT_LT(mapped_pages() - settled, 4096);
#endif
  EXPECT_GT(settled, 0);
}

TEST(Resources, IdleThreadsSleep) {
  Decoder decoder({Precision::high, 2});
  decoder.compiled->run(decoder.samples(20, 1));
  std::this_thread::sleep_for(std::chrono::milliseconds(40));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
}

TEST(Resources, RunsOnBothSidesOfAFork) {
  Decoder decoder({Precision::high, 2});
  const std::vector<Sample> samples = decoder.samples(50, 2);
  const Tensor expected = decoder.compiled->run(samples)[1][0];
  const auto repeats = [&] {
    return std::ranges::equal(decoder.compiled->run(samples)[1][0].bytes(), expected.bytes());
  };
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(repeats() ? 0 : 1);
  }
  EXPECT_TRUE(repeats());
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(Resources, ThreadsShareAProgram) {
  Decoder decoder({Precision::fast, 2});
  const std::vector<Sample> samples = decoder.samples(70, 2);
  const Tensor expected = decoder.compiled->run(samples)[1][0];
  std::array<std::jthread, 3> callers;
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      const auto workspace = decoder.backend->make_workspace();
      const auto runner = decoder.compiled->program->start(*workspace);
      const HostBatch memory(decoder.g.graph, samples);
      for (int run = 0; run < 5; ++run) runner->run(memory.batch());
      EXPECT_TRUE(std::ranges::equal(memory.results()[1][0].bytes(), expected.bytes()));
    });
  }
}

}  // namespace
}  // namespace ingot::cases
