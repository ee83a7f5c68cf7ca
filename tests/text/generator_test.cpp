// Scheduling, endings and memory of generation, on tiny models.
#include "text/generator.h"

#include <gtest/gtest.h>

#include <numeric>

#include "runtime/error.h"
#include "tests/support/allocation_count.h"
#include "tests/support/tiny_models.h"
#include "text/embedder.h"

namespace ingot {
namespace {

using Ids = std::vector<int32_t>;

Ids counting(size_t length, int32_t first) {
  Ids ids(length);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

struct Result {
  Ids tokens;
  std::string text;
  Finish finish = Finish::not_yet;
  bool operator==(const Result&) const = default;
};

class Generation : public testing::Test {
 protected:
  std::vector<Result> generate(const std::vector<Ids>& prompts, GenerateOptions options) {
    options.ignore_eos = true;
    std::vector<Result> results(prompts.size());
    generator.generate_tokens(std::vector<std::span<const int32_t>>(prompts.begin(), prompts.end()),
                              options, [&](const GenerationEvent& event) {
                                Result& result = results[event.prompt];
                                EXPECT_EQ(result.finish, Finish::not_yet);
                                result.tokens.push_back(*event.token);
                                result.text += event.text;
                                result.finish = event.finish;
                                return true;
                              });
    return results;
  }

  Generator generator{std::make_shared<TextModel>(load_tiny("gpt2", Precision::high))};
};

// More tokens than one batch takes, so that prompts are split and join running sequences.
TEST_F(Generation, ManyPromptsEachGetTheirResultAlone) {
  std::vector<Ids> prompts(70);
  for (int32_t i = 0; Ids& prompt : prompts) {
    prompt = counting(30 + i * 7 % 35, i);
    ++i;
  }
  const GenerateOptions options{.max_tokens = 9, .sampling = {.temperature = 1, .seed = 3}};
  GenerateOptions alone = options;
  alone.batch_size = 1;
  EXPECT_EQ(generate(prompts, options), generate(prompts, alone));
}

TEST_F(Generation, TheLastPositionEndsItAndOneMoreIsRefused) {
  const Result result = generate({counting(60, 5)}, {.max_tokens = 100})[0];
  EXPECT_EQ(result.tokens.size(), 5U);
  EXPECT_EQ(result.finish, Finish::last_position);
  EXPECT_THROW(generate({counting(3, 5), counting(65, 5)}, {}), Error);
  EXPECT_THROW(generate({{300}}, {}), Error);
  EXPECT_EQ(generate({counting(60, 5)}, {.max_tokens = 100})[0], result);
}

TEST_F(Generation, EveryStopStringCutsTheTextAtItsFirstPlace) {
  const std::vector<Ids> prompt{counting(4, 40)};
  const GenerateOptions free{.max_tokens = 30, .sampling = {.temperature = 2}};
  const std::string text = generate(prompt, free)[0].text;
  for (size_t start = 0; start + 4 <= text.size(); ++start) {
    GenerateOptions options = free;
    options.stop = {text.substr(0, 2) + "never", text.substr(start, 4)};
    const Result result = generate(prompt, options)[0];
    EXPECT_EQ(result.text, text.substr(0, text.find(options.stop[1])));
    EXPECT_EQ(result.finish, Finish::stop_string);
  }
}

TEST_F(Generation, ACallbackCancels) {
  int events = 0;
  generator.generate(std::vector<std::string_view>{"the", "mill"}, {.ignore_eos = true},
                     [&](const GenerationEvent&) { return ++events < 3; });
  EXPECT_EQ(events, 3);
}

TEST(WarmRun, OfAnEncoderAllocatesNothing) {
  Embedder embedder(std::make_shared<TextModel>(load_tiny("bert-opset11", Precision::high)), {});
  const Ids ids = counting(50, 9);
  const std::vector<std::span<const int32_t>> large{ids, ids, ids};
  const std::vector<std::span<const int32_t>> small{std::span(ids).first(7), ids};
  std::vector<float> vectors(large.size() * embedder.dimensions());
  embedder.encode_tokens(large, vectors);
  EXPECT_EQ(allocations_in([&] { embedder.encode_tokens(small, vectors); }), 0U);
}

TEST(WarmRun, OfShortTextsAtFastAllocatesOnlyOnce) {
  Embedder embedder(std::make_shared<TextModel>(load_tiny("bert-opset11", Precision::fast)), {});
  const Ids ids = counting(50, 9);
  const std::vector<std::span<const int32_t>> first{std::span(ids).first(7), ids};
  const std::vector<std::span<const int32_t>> later{std::span(ids).first(3),
                                                    std::span(ids).first(9)};
  std::vector<float> vectors(first.size() * embedder.dimensions());
  embedder.encode_tokens(first, vectors);
  EXPECT_EQ(allocations_in([&] { embedder.encode_tokens(later, vectors); }), 0U);
}

TEST(WarmRun, OfADecoderAllocatesNothing) {
  TokenSession session(std::make_shared<TokenModel>(load_tiny("gpt2", Precision::high)));
  const TokenJob job{.readout = Readout::best_ids, .cached = true};
  const Ids ids = counting(20, 9);
  const int64_t row = 0;
  const int32_t page = 0;
  TokenRequest request{.ids = ids, .rows = {&row, 1}, .pages = {&page, 1}};
  session.run(job, {&request, 1});
  request.ids = request.ids.first(1);
  for (request.past = 20; request.past < 64; ++request.past) {
    EXPECT_EQ(allocations_in([&] { session.run(job, {&request, 1}); }), 0U);
  }
}

}  // namespace
}  // namespace ingot
