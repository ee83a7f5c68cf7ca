// Reads the host's name and the affinity mask, and divides the cores that several masks hold.
#include "runtime/os/core_claim.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/os/cores.h"

namespace ingot {

CoreClaim CoreClaim::of_this_process() {
  CoreClaim claim{.quota = cpu_quota("/").value_or(0)};
  gethostname(claim.host.data(), claim.host.size() - 1);
  // A mask is an array of words with a bit for each processor, as a bitset is.
  sched_getaffinity(0, sizeof claim.cores, reinterpret_cast<cpu_set_t*>(&claim.cores));
  return claim;
}

int claims_on_host(const CoreClaim& own, std::span<const CoreClaim> all) {
  return static_cast<int>(std::ranges::count(all, own.host, &CoreClaim::host));
}

int fair_threads(const CoreClaim& own, std::span<const CoreClaim> all) {
  constexpr double kRounding = 1e-6;
  double cores = 0;
  for (size_t core = 0; core < own.cores.size(); ++core) {
    if (!own.cores[core]) continue;
    cores += 1.0 / std::ranges::count_if(all, [&](const CoreClaim& other) {
               return other.cores[core] && other.host == own.host;
             });
  }
  if (own.quota > 0) cores = std::min(cores, own.quota / claims_on_host(own, all));
  return std::max(1, static_cast<int>(cores + kRounding));
}

}  // namespace ingot
