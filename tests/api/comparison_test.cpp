// The C++ interface to inner tensors and to comparing results.
#include <cmath>

#include <gmock/gmock.h>
#include <ingot/ingot.h>

namespace ingot {
namespace {

using testing::HasSubstr, testing::Optional;

template <class T>
Difference difference_of(const std::vector<T>& found, const std::vector<T>& expected,
                         const Tolerance& tolerance = {}) {
  return compare(Tensor::borrow({std::ssize(found)}, found.data()),
                 Tensor::borrow({std::ssize(expected)}, expected.data()), tolerance);
}

TEST(Comparison, GivesTheWorstElementAndBothErrors) {
  const Difference difference = difference_of<float>({3.25F, 4, 1}, {3, 4, 0});
  EXPECT_THAT(difference.fault, Optional(HasSubstr("2 of 3 values differ; worst at [2]")));
  EXPECT_DOUBLE_EQ(difference.largest_error, 0.25);
  EXPECT_DOUBLE_EQ(difference.relative_l2, std::hypot(0.25, 1) / 5);
}

TEST(Comparison, HugeValuesHideNoError) {
  EXPECT_TRUE(difference_of<double>({2e200}, {1e200}, {.promise = Precision::fast}).fault);
  EXPECT_TRUE(
      difference_of<float>({1, INFINITY}, {2, INFINITY}, {.promise = Precision::fast}).fault);
  EXPECT_TRUE(difference_of<int64_t>({INT64_MAX}, {INT64_MAX - 1}, {1, 1}).fault);
}

TEST(Comparison, NanMatchesOnlyIfAskedTo) {
  EXPECT_TRUE(difference_of<float>({NAN}, {NAN}, {1, 1}).fault);
  EXPECT_FALSE(difference_of<float>({NAN}, {NAN}, {.nan_matches_nan = true}).fault);
  EXPECT_THROW(difference_of<float>({1}, {1}, {NAN}), Error);
}

TEST(Comparison, DivergenceIsFromTheExpectedDistribution) {
  const float even[] = {7, 7}, certain[] = {0, -INFINITY};
  EXPECT_NEAR(kl_divergence(even, certain, 2), std::log(2), 1e-12);
}

TEST(Tracing, EndsAtTheSessionsOwnOutputAndOutlivesItsHandles) {
  const std::vector<int64_t> ids{2, 40, 150, 3}, mask{1, 1, 1, 1};
  const NamedTensors inputs{{"input_ids", Tensor::borrow({1, 4}, ids.data())},
                            {"attention_mask", Tensor::borrow({1, 4}, mask.data())}};
  const auto load = [] { return Model(INGOT_SOURCE_DIR "/models/tiny/roberta"); };
  Tracer tracer(load(), {"*/Softmax", "last_hidden_state"});
  const std::vector<InnerTensor> inner = tracer.run(inputs);
  EXPECT_EQ(tracer.run_text("another")[0].tensor.shape().size(), 4U);
  EXPECT_THROW(tracer.run({}), Error);

  ASSERT_EQ(inner.size(), 3U);
  EXPECT_EQ(inner[0].operation, "Softmax");
  EXPECT_TRUE(inner[0].fused_away);
  EXPECT_FALSE(inner[2].fused_away);
  EXPECT_FALSE(compare(inner[2].tensor, Session(load()).run(inputs)[0]).fault);
}

TEST(Tracing, UsesTheArithmeticThatEmbeds) {
  const Model model(INGOT_SOURCE_DIR "/models/tiny/roberta", {.precision = Precision::fast});
  const Tensor states = Tracer(model, {"last_hidden_state"}).run_text("the mill").at(0).tensor;
  const std::vector<float> first =
      Embedder(model, {.pooling = Pooling::cls, .normalize = false}).encode({"the mill"});
  const std::vector<float> traced(states.data<float>(), states.data<float>() + first.size());
  EXPECT_LT(difference_of(traced, first).relative_l2, 1e-6);
}

}  // namespace
}  // namespace ingot
