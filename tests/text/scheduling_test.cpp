// Generating and scoring over many pages, with little room in the cache.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "runtime/error.h"
#include "tests/support/scratch_folder.h"
#include "text/generator.h"
#include "text/scoring.h"

namespace ingot {
namespace {

using Ids = std::vector<int32_t>;
using Spans = std::vector<std::span<const int32_t>>;

struct Outcome {
  std::vector<Ids> tokens;
  std::vector<Finish> finishes;
  std::vector<size_t> order;  // each event's prompt
};

std::vector<Ids> random_texts(const std::vector<size_t>& lengths) {
  std::mt19937 random(lengths[0]);
  std::vector<Ids> texts;
  for (const size_t length : lengths) {
    std::ranges::generate(texts.emplace_back(length), [&] { return random() % 300; });
  }
  return texts;
}

Outcome generate(Generator& generator, const std::vector<Ids>& prompts,
                 const GenerateOptions& options) {
  Outcome outcome{std::vector<Ids>(prompts.size()), std::vector<Finish>(prompts.size())};
  generator.generate_tokens(Spans(prompts.begin(), prompts.end()), options,
                            [&](const GenerationEvent& event) {
                              outcome.tokens[event.prompt].push_back(event.token.value_or(-1));
                              outcome.finishes[event.prompt] = event.finish;
                              outcome.order.push_back(event.prompt);
                              return true;
                            });
  return outcome;
}

class Scheduling : public testing::TestWithParam<Precision> {
 protected:
  // Its positions are rotary, so without its configuration it has no last one.
  Scheduling() {
    const std::filesystem::path file = folder.path / "model.onnx";
    std::filesystem::copy(INGOT_SOURCE_DIR "/models/tiny/llama/model.onnx", file);
    model = std::make_shared<TextModel>(
        std::make_shared<Model>(file, ModelOptions{.backend = {.precision = GetParam()}}));
  }

  ScratchFolder folder{{{"generation_config.json", R"({"eos_token_id": [7, 8, 9]})"}}};
  std::shared_ptr<const TextModel> model;
};

TEST_P(Scheduling, AnyBatchInAnyCacheGivesTheTokensOfEachPromptAlone) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    std::vector<size_t> lengths(2 + random() % 9);
    for (size_t& length : lengths) length = 1 + random() % (random() % 8 == 0 ? 1300 : 150);
    const std::vector<Ids> prompts = random_texts(lengths);
    GenerateOptions options{.max_tokens = 1 + random() % 140,
                            .sampling = {.temperature = seed % 3 == 0 ? 0.0F : 2.0F, .seed = seed},
                            .batch_size = 1};
    Generator alone(model);
    const Outcome expected = generate(alone, prompts, options);

    const auto longest = static_cast<int64_t>(std::ranges::max(lengths) + options.max_tokens - 1);
    const int64_t pages = pages_for(longest) + static_cast<int64_t>(random() % 5);
    options.cache_tokens = pages * kPageTokens;
    options.batch_size = 2 + random() % 9;
    Generator together(model);
    const Outcome outcome = generate(together, prompts, options);
    EXPECT_EQ(outcome.tokens, expected.tokens) << "seed " << seed;
    EXPECT_EQ(outcome.finishes, expected.finishes) << "seed " << seed;
    EXPECT_LE(together.model().pages().most_in_use(), pages) << "seed " << seed;
    EXPECT_EQ(together.model().pages().in_use(), 0);
  }
}

TEST_P(Scheduling, ASequenceStartsBeforeThereIsRoomForItsEnd) {
  Generator generator(model);
  const Outcome outcome = generate(generator, random_texts({60, 60}),
                                   {.max_tokens = 10, .ignore_eos = true, .cache_tokens = 192});
  EXPECT_THAT(outcome.order, testing::ElementsAreArray(
                                 {0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1}));
}

TEST_P(Scheduling, ALongPromptAndSingleStepsDoNotWaitForEachOther) {
  Generator generator(model);
  const Outcome outcome =
      generate(generator, random_texts({5, 2100, 5}), {.max_tokens = 5, .ignore_eos = true});
  EXPECT_THAT(std::span(outcome.order).first(8), testing::ElementsAre(0, 2, 0, 2, 0, 2, 0, 1));
}

TEST_P(Scheduling, ASequenceThatFillsTheCacheSaysSo) {
  Generator generator(model);
  const GenerateOptions options{.max_tokens = SIZE_MAX, .ignore_eos = true, .cache_tokens = 100};
  const Outcome outcome = generate(generator, random_texts({120, 128}), options);
  EXPECT_THAT(outcome.tokens, testing::ElementsAre(testing::SizeIs(9), testing::SizeIs(1)));
  EXPECT_THAT(outcome.finishes, testing::Each(Finish::cache_full));
  EXPECT_THROW(generate(generator, random_texts({5, 129}), options), Error);
}

TEST_P(Scheduling, AScoreDoesNotFeelItsBatchOrTheCache) {
  const std::vector<Ids> texts = random_texts({300, 0, 2, 1, 40, 129, 130, 9, 70, 257, 3});
  const Spans spans(texts.begin(), texts.end());
  LanguageModel tight(model);
  const auto scores = score_tokens(tight, spans, {.cache_tokens = 300});
  EXPECT_LE(tight.pages().most_in_use(), 5);
  LanguageModel roomy(model);
  for (size_t i = 0; i < texts.size(); ++i) {
    EXPECT_EQ(scores[i].log_probabilities.size(), std::max<size_t>(texts[i].size(), 1) - 1);
    EXPECT_EQ(scores[i].log_probabilities,
              score_tokens(roomy, {&spans[i], 1}, {})[0].log_probabilities);
  }
  EXPECT_THROW(score_tokens(tight, spans, {.cache_tokens = 256}), Error);
  EXPECT_THROW(score_tokens(tight, Spans{Ids{4, 300}}, {}), Error);
}

INSTANTIATE_TEST_SUITE_P(Levels, Scheduling, testing::Values(Precision::high, Precision::fast));

}  // namespace
}  // namespace ingot
