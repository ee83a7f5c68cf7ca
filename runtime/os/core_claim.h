// How the processes of one job share out the cores of their hosts.
#pragma once

#include <array>
#include <bitset>
#include <span>

namespace ingot {

// Where one process may run. Plain bytes, so that it can be sent to the others.
struct CoreClaim {
  static CoreClaim of_this_process();

  std::array<char, 72> host{};
  std::bitset<8192> cores;  // the most processors that Linux supports
  double quota = 0;         // in cores; 0 is none
};

int claims_on_host(const CoreClaim& own, std::span<const CoreClaim> all);

// Each core counts equally for the processes that may run on it, and a quota for all on the host.
// Never less than 1. `all` includes `own`.
int fair_threads(const CoreClaim& own, std::span<const CoreClaim> all);

}  // namespace ingot
