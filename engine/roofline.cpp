// Divides each node's operations and bytes by the measured peaks.
#include "engine/roofline.h"

#include <map>

#include "ops/cpu/peak.h"
#include "runtime/error.h"

namespace ingot {
namespace {

double packed_bytes(const ProfileEntry& entry) {
  return entry.work.packed_numbers * sizeof(cpu::Word) /
         cpu::numbers_per_word(cpu::arithmetic_of(entry.kernel));
}

}  // namespace

std::vector<NodeLimit> measure_limits(const Model& model, const Profile& profile) {
  if (model.options().device != Device::cpu) fail("only a CPU's peak can be measured");
  cpu::Peak peak(model.host_threads());
  // Weights come round again only after all the others. Activations were just written.
  std::map<size_t, double> packed_in_pass;
  for (const ProfileEntry& entry : profile) packed_in_pass[entry.pass] += packed_bytes(entry);
  const auto reading = [&](double bytes, double footprint) {
    return bytes > 0 ? bytes / peak.bytes_per_second(footprint) : 0;
  };

  std::vector<NodeLimit> limits;
  for (const ProfileEntry& entry : profile) {
    const Work& work = entry.work;
    const double packed = packed_bytes(entry);
    limits.push_back(
        {work.operations, work.bytes + packed,
         work.operations / peak.operations_per_second(cpu::arithmetic_of(entry.kernel)),
         reading(work.bytes, work.bytes) + reading(packed, packed_in_pass[entry.pass])});
  }
  return limits;
}

}  // namespace ingot
