// Skips the tests on a machine without a GPU, once the module has said so properly.
#include <gmock/gmock.h>

#include "runtime/error.h"
#include "tests/cuda/backends.h"

namespace ingot::cases {
namespace {

class NeedsDevice : public testing::Environment {
  void SetUp() override {
    try {
      cuda_subject(Precision::exact).make_backend();
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::StartsWith("cannot use CUDA: "));
      GTEST_SKIP() << error.what();
    }
  }
};

const testing::Environment* const kNeedsDevice = testing::AddGlobalTestEnvironment(new NeedsDevice);

}  // namespace
}  // namespace ingot::cases
