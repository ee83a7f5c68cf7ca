// Spare memory, from made-up system files.
#include "runtime/os/spare_memory.h"

#include "tests/support/scratch_folder.h"

namespace ingot {
namespace {

std::optional<int64_t> spare_with(SmallFiles files) {
  files["proc/meminfo"] = "MemTotal:  900 kB\nMemFree:  10 kB\nMemAvailable:  500 kB\n";
  return spare_memory(ScratchFolder(files).path);
}

TEST(SpareMemory, IsTheMachinesWithoutALimit) {
  EXPECT_EQ(spare_memory(ScratchFolder(SmallFiles{}).path), std::nullopt);
  EXPECT_EQ(spare_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}),
            512000);
  EXPECT_GT(spare_memory(), 0);
}

TEST(SpareMemory, IsWhatTheTightestGroupHasLeftBesideCachedFiles) {
  SmallFiles files{{"proc/self/cgroup", "0::/pod/job\n"},
                   {"sys/fs/cgroup/pod/memory.max", "9000\n"},
                   {"sys/fs/cgroup/pod/memory.current", "8000\n"},
                   {"sys/fs/cgroup/pod/memory.stat", "anon 5\ninactive_file 200\nactive_file 30\n"},
                   {"sys/fs/cgroup/pod/job/memory.max", "5000\n"},
                   {"sys/fs/cgroup/pod/job/memory.current", "1000\n"}};
  EXPECT_EQ(spare_with(files), 1230);
  files["sys/fs/cgroup/pod/job/memory.high"] = "900\n";
  EXPECT_EQ(spare_with(files), 0);
}

TEST(SpareMemory, ARequestIsHeldAgainstIt) {
  const ScratchFolder root(SmallFiles{{"proc/meminfo", "MemAvailable: 1000 kB\n"}});
  EXPECT_FALSE(is_beyond_spare_memory(1'024'000, root.path));
  EXPECT_TRUE(is_beyond_spare_memory(1'024'001, root.path));
}

TEST(SpareMemory, FollowsTheFirstVersionOfGroups) {
  EXPECT_EQ(
      spare_with(
          {{"proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n"},
           {"sys/fs/cgroup/memory/docker/memory.limit_in_bytes", "9223372036854771712"},
           {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"},
           {"sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n"},
           {"sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 600\n"}}),
      3600);
}

}  // namespace
}  // namespace ingot
