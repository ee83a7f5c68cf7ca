// The CPU backend's reports and refusals, and its count of cores.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ops/along_axis.h"
#include "ops/cpu/cpu_backend.h"
#include "ops/cpu/instruction_set.h"
#include "ops/cpu/weight_store.h"
#include "ops/matmul.h"
#include "runtime/error.h"
#include "runtime/os/cores.h"
#include "tests/backend_cases/harness.h"
#include "tests/support/scratch_folder.h"

namespace ingot::cases {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(CpuBackend, SaysWhyANodeIsSlow) {
  Sketch g;
  g.output(Softmax{0}, {g.input({g.s, 4})});
  g.output(Softmax{1}, {g.input({g.s, 4}, DType::f64)});
  const auto backend = make_cpu_backend({});
  const Compiled compiled(*backend, g.graph);
  EXPECT_EQ(compiled.program->kernel_of(g.graph.outputs[0]), "reference: not along the last axis");
  EXPECT_EQ(compiled.program->kernel_of(g.graph.outputs[1]), "reference: no kernel for float64");
}

TEST(CpuBackend, ProfilesEachComputedNodeOnceInOrder) {
  Sketch g;
  build_layers(g, {.count = 1});
  const auto backend = make_cpu_backend({Precision::high, 2});
  const Compiled compiled(*backend, g.graph);
  std::vector<NodeTime> profile;
  compiled.runner->run(HostBatch(g.graph, g.samples({{40, 0}})).batch(), &profile);
  std::string names;
  double end = 0;
  for (const NodeTime& time : profile) {
    names += std::string(time.node->op->name()) + " ";
    EXPECT_GE(time.start_seconds, end - 1e-9);
    EXPECT_GT(time.seconds, 0);
    end = time.start_seconds + time.seconds;
  }
  EXPECT_EQ(names, "MatMul Attention MatMul LayerNorm MatMul MatMul LayerNorm ");
}

TEST(CpuBackend, GraphsShareEqualWeights) {
  std::array<Sketch, 2> sketches;
  for (Sketch& g : sketches) g.output(MatMul{}, {g.input({g.s, 8}), g.weights(8, 8)});
  cpu::WeightStore store(1);
  EXPECT_EQ(store.get(sketches[0].graph.outputs[0], Precision::high, {}),
            store.get(sketches[1].graph.outputs[0], Precision::high, {}));
}

TEST(CpuBackend, RefusesTooFewPagesAndABadThreadCount) {
  Sketch g;
  build_layers(g, {.count = 1, .causal = true, .cached = true});
  const auto backend = make_cpu_backend({});
  Sample sample = g.sample({2, 63});
  sample.pages = {0};
  EXPECT_THAT([&] { Compiled(*backend, g.graph).run({sample}); },
              ThrowsMessage<Error>(HasSubstr("(Attention): 1 pages cannot hold 65 positions")));
  EXPECT_THAT([] { make_cpu_backend({.threads = -1}); },
              ThrowsMessage<Error>(HasSubstr("found -1")));
}

TEST(CpuBackend, ObeysTheCapOnInstructionSets) {
  const std::vector<std::string_view> order{"baseline", "avx2", "avx2_vnni", "avx512",
                                            "avx512_vnni"};
  const char* cap = std::getenv("INGOT_MAX_ISA");
  EXPECT_LE(std::ranges::find(order, cpu::instruction_set().name) - order.begin(),
            std::ranges::find(order, cap ? cap : order.back()) - order.begin());
}

std::optional<double> quota_of(const SmallFiles& files) {
  return cpu_quota(ScratchFolder(files).path);
}

TEST(Cores, TheTightestQuotaCounts) {
  EXPECT_EQ(quota_of({}), std::nullopt);
  EXPECT_EQ(quota_of({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
  EXPECT_EQ(quota_of({{"proc/self/cgroup", "0::/pod/job\n"},
                      {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                      {"sys/fs/cgroup/pod/job/cpu.max", "400000 100000\n"}}),
            2.5);
  EXPECT_EQ(quota_of({{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n"},
                      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            0.5);
}

TEST(Cores, AffinityCounts) {
  cpu_set_t original;
  ASSERT_EQ(sched_getaffinity(0, sizeof original, &original), 0);
  cpu_set_t single{};
  CPU_SET(sched_getcpu(), &single);
  ASSERT_EQ(sched_setaffinity(0, sizeof single, &single), 0);
  EXPECT_EQ(usable_cores(), 1);
  sched_setaffinity(0, sizeof original, &original);
}

}  // namespace
}  // namespace ingot::cases
