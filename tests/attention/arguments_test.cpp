// The call's arguments: views without copies, the choice of backend, memory, and refusals.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/attention/oracle.h"
#include "tests/support/allocation_count.h"

namespace attention_tests {
namespace {

using namespace ingot;
using Floats = std::vector<float>;

// Two sequences of 5 positions, with 2 heads of 4 channels.
class Arguments : public testing::Test {
 protected:
  Floats run(const AttentionArguments& given) {
    Attention(options).run(given);
    return result;
  }
  void expect_refusal(const char* words) {
    std::ranges::fill(result, 7);
    EXPECT_THAT([&] { run(arguments); }, testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
    EXPECT_THAT(result, testing::Each(7));
    options = usual_options;
    arguments = usual_arguments;
  }

  Dice dice{1};
  Floats q = dice.numbers(80), k = dice.numbers(80), v = dice.numbers(80), result = Floats(80);
  const AttentionOptions usual_options{.heads = 2, .head_size = 4, .threads = 2};
  const AttentionArguments usual_arguments{2, {5}, {5}, {q}, {k}, {v}, {result}};
  AttentionOptions options = usual_options;
  AttentionArguments arguments = usual_arguments;
};

TEST_F(Arguments, PackedProjectionsAreReadInPlace) {
  const Floats expected = run(arguments);
  // [batch, position, 3, head, channel], then [batch, position, head, 3, channel]
  for (const auto& [part_step, head_step] : {std::pair<size_t, int64_t>{8, 4}, {4, 12}}) {
    Floats packed(240);
    std::array views{&arguments.query, &arguments.key, &arguments.value};
    for (size_t part = 0; part < 3; ++part) {
      const size_t first = part * part_step;
      for (size_t i = 0; i < 80; ++i) {
        packed[first + i / 8 * 24 + i / 4 % 2 * head_step + i % 4] =
            (*std::array{&q, &k, &v}[part])[i];
      }
      *views[part] = {{&packed[first], 240 - first}, Layout::bshd, {120, 24, head_step}};
    }
    EXPECT_EQ(run(arguments), expected);
  }
}

TEST_F(Arguments, OffsetsAloneGiveTheLengths) {
  const Floats expected = run(arguments);
  const std::vector<int64_t> offsets{0, 5, 10};
  arguments.queries = arguments.keys = {.offsets = offsets};
  arguments.query.layout = arguments.key.layout = arguments.value.layout = Layout::thd;
  arguments.result.layout = Layout::thd;
  EXPECT_EQ(run(arguments), expected);
}

TEST_F(Arguments, AZeroStrideSharesKeysBetweenSequences) {
  std::copy_n(k.begin(), 40, k.begin() + 40);
  const Floats expected = run(arguments);
  arguments.key = {{k.data(), 40}, Layout::bshd, {0, 8, 4}};
  EXPECT_EQ(run(arguments), expected);
}

TEST_F(Arguments, AnEmptyBatchAndNoKeysAreAllowed) {
  run({.batch = 0});
  std::ranges::fill(result, 7);
  EXPECT_THAT(run({2, {5}, {0}, {q}, {}, {}, {result}}), testing::Each(0));
}

TEST_F(Arguments, BadOptionsAreRefused) {
  const std::pair<void (*)(AttentionOptions&), const char*> cases[] = {
      {[](AttentionOptions& o) { o.heads = 0; }, "number of heads to be from 1"},
      {[](AttentionOptions& o) { o.head_size = -4; }, "head size to be from 1"},
      {[](AttentionOptions& o) { o.value_size = 1 << 30; }, "value size to be from 1"},
      {[](AttentionOptions& o) { o.kv_heads = 3; }, "2 heads cannot share 3"},
      {[](AttentionOptions& o) { o.scale = NAN; }, "finite scale"},
      {[](AttentionOptions& o) { o.softcap = -1; }, "positive soft cap"},
      {[](AttentionOptions& o) { o.window.left = -2; }, "window's side"},
      {[](AttentionOptions& o) { o.slopes = {1, 2}; }, "ALiBi is off"},
      {[](AttentionOptions& o) { o.slopes = {1}; }, "2 values for the slopes"},
      {[](AttentionOptions& o) { o.softmax = Softmax::sink; }, "expected sinks"},
      {[](AttentionOptions& o) { o.key_norm = {Norm::rms, 1, {1}}; },
       "4 values for a norm's weight"},
      {[](AttentionOptions& o) { o.key_norm.bias = Floats(4); }, "but no kind"},
      {[](AttentionOptions& o) { o.rotary = {.dimensions = 3}; }, "even number of rotary"},
      {[](AttentionOptions& o) { o.rotary = {.dimensions = 6}; }, "at most 4"},
      {[](AttentionOptions& o) { o.rotary = {.base = -2}; }, "positive rotary base"},
      {[](AttentionOptions& o) { o.rotary = {.frequencies = {1}}; }, "2 rotary frequencies"},
      {[](AttentionOptions& o) { o.threads = -1; }, "threads"},
      {[](AttentionOptions& o) { o.backend = "flash"; }, "tiled or split_keys, found \"flash\""},
  };
  for (const auto& [spoil, words] : cases) {
    spoil(options);
    expect_refusal(words);
  }
}

TEST_F(Arguments, BadArraysAreRefusedBeforeAnythingIsWritten) {
  static constexpr int64_t kTooLong[]{5, 6}, kNegative[]{5, -1}, kBackwards[]{0, 5, 4};
  static constexpr int64_t kHuge[]{0, INT64_MAX};
  static float some[25];
  const std::pair<void (*)(AttentionArguments&), const char*> cases[] = {
      {[](AttentionArguments& a) { a.batch = SIZE_MAX - 1; }, "batch size"},
      {[](AttentionArguments& a) { a.key.floats.size = 79; },
       "K: expected at least 80 floats, found 79"},
      {[](AttentionArguments& a) { a.value.floats.data = nullptr; }, "`value.data` is NULL"},
      {[](AttentionArguments& a) { a.query.strides = {40, -8, 4}; }, "Q: a stride of -8"},
      {[](AttentionArguments& a) { a.query.strides = {INT64_MAX, 8, 4}; }, "Q: a stride of 9"},
      {[](AttentionArguments& a) { a.result.strides = {40, 8, 2}; },
       "the result: a stride of 2 overlaps"},
      {[](AttentionArguments& a) { a.queries.padded = int64_t{1} << 35; }, "over the limit"},
      {[](AttentionArguments& a) { a.keys.lengths = kTooLong; }, "6 exceeds the padded length, 5"},
      {[](AttentionArguments& a) { a.keys.lengths = kNegative; }, "the keys: expected a length"},
      {[](AttentionArguments& a) { a.keys.lengths = kBackwards; }, "2 values for the lengths"},
      {[](AttentionArguments& a) { a.queries.offsets = kBackwards; }, "the next offset"},
      {[](AttentionArguments& a) { a.starts = kHuge; }, "a start position"},
      {[](AttentionArguments& a) { a.bias = {some, {5, 1, 1, 5}}; }, "broadcasts to [2, 2, 5, 5]"},
      {[](AttentionArguments& a) { a.bias = {{some, 20}, {1, 1, 5, 4}}; }, "found [1, 1, 5, 4]"},
      {[](AttentionArguments& a) { a.bias = {some, {2, 2, 5, 5}}; }, "100 values for the bias"},
      {[](AttentionArguments& a) { a.mask.shape = {1, 1, 5, 5}; }, "`mask.data` is NULL"},
      {[](AttentionArguments& a) { a.log_sum_exp = {some, 19}; },
       "the log-sum-exp: expected at least 20"},
  };
  for (const auto& [spoil, words] : cases) {
    spoil(arguments);
    expect_refusal(words);
  }
}

TEST(CInterface, RefusesNull) {
  ingot_attention* attention = nullptr;
  EXPECT_EQ(ingot_attention_create(nullptr, &attention), INGOT_BAD_INPUT);
  EXPECT_EQ(ingot_attention_run(nullptr, nullptr), INGOT_BAD_INPUT);
  EXPECT_EQ(ingot_rotary_create(1, 2, nullptr, 1, nullptr), INGOT_BAD_INPUT);
  EXPECT_EQ(ingot_attention_layer_release(nullptr, 0), INGOT_BAD_INPUT);
  ingot_attention_free(nullptr);
}

class LongKeys : public testing::Test {
 protected:
  AttentionArguments of(int64_t queries, int64_t keys) {
    return {1, {queries}, {keys}, {heads}, {heads}, {heads}, {result}};
  }
  AttentionOptions options{.heads = 1, .head_size = 8, .threads = 2};
  Floats heads = Dice(1).numbers(2000 * 8), result = heads;
};

TEST_F(LongKeys, AreSplitForASingleStepOnSeveralThreads) {
  Attention attention(options);
  EXPECT_THROW(attention.chosen(), Error);
  attention.run(of(1, 2000));
  EXPECT_EQ(attention.chosen().backend, "split_keys");
  EXPECT_EQ(attention.chosen().arithmetic, "f32");  // one row does not pay for packing
  attention.run(of(65, 2000));
  EXPECT_EQ(attention.chosen().backend, "tiled");
}

TEST_F(LongKeys, ABackendSaysWhyItDeclines) {
  options.backend = "split_keys";
  EXPECT_THAT(
      [&] { Attention(options).run(of(65, 2000)); },
      testing::ThrowsMessage<Error>(testing::HasSubstr("split_keys declines: over 64 queries")));
}

TEST_F(LongKeys, WarmCallsAllocateNothing) {
  options.rotary.emplace();
  options.key_norm.kind = Norm::rms;
  for (const Precision level : kLevels) {
    options.precision = level;
    Attention attention(options);
    const auto calls = [&](int64_t fewer) {
      attention.run(of(600 - fewer, 2000 - fewer));
      attention.run(of(1, 2000 - fewer));
    };
    calls(0);
    EXPECT_EQ(allocations_in([&] {
                for (const int64_t fewer : {0, 1, 500}) calls(fewer);
              }),
              0);
  }
}

}  // namespace
}  // namespace attention_tests
