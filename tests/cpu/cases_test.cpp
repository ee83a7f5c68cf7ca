// Runs the shared list of backend cases on the CPU.
#include "tests/backend_cases/cases.h"

#include <gtest/gtest.h>

#include "ops/cpu/cpu_backend.h"

namespace ingot::cases {

void PrintTo(const Case& shown, std::ostream* out) { *out << shown.name; }

namespace {

class CpuCase : public testing::TestWithParam<Case> {
 protected:
  static void check(BackendOptions options, double tolerance) {
    GetParam().check({[=] { return make_cpu_backend(options); }, tolerance});
  }
};

TEST_P(CpuCase, Exact) { check({Precision::exact, 3}, 1e-5); }
TEST_P(CpuCase, High) { check({Precision::high, 2}, 2e-3); }
TEST_P(CpuCase, Fast) { check({Precision::fast, 1}, 5e-2); }

INSTANTIATE_TEST_SUITE_P(All, CpuCase, testing::ValuesIn(all_cases()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ingot::cases
