// The backends' shared cases, at each level.
#include <gtest/gtest.h>

#include "tests/cuda/backends.h"

namespace ingot::cases {

void PrintTo(const Case& one, std::ostream* out) { *out << one.name; }

namespace {

class SharedCase : public testing::TestWithParam<Case> {};

TEST_P(SharedCase, Exact) { GetParam().check(cuda_subject(Precision::exact)); }
TEST_P(SharedCase, High) { GetParam().check(cuda_subject(Precision::high)); }

INSTANTIATE_TEST_SUITE_P(Cuda, SharedCase, testing::ValuesIn(all_cases()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ingot::cases
