// The C++ interface: memory that is lent and kept, errors, threads and profiles.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <thread>

#include <gmock/gmock.h>
#include <ingot/ingot.h>

#include "tests/support/allocation_count.h"

namespace ingot {
namespace {

using testing::ElementsAre, testing::FloatNear, testing::HasSubstr, testing::Pointwise,
    testing::ThrowsMessage;

const std::filesystem::path kTiny = INGOT_SOURCE_DIR "/models/tiny";

Model load(const char* name) { return Model(kTiny / name, {.precision = Precision::exact}); }

std::vector<float> values_of(const Tensor& tensor) {
  return {tensor.data<float>(), tensor.data<float>() + tensor.count()};
}

class TensorRuns : public testing::Test {
 protected:
  std::vector<int64_t> ids{2, 40, 150, 3}, mask{1, 1, 1, 1};
  NamedTensors inputs{{"input_ids", Tensor::borrow({1, 4}, ids.data())},
                      {"attention_mask", Tensor::borrow({1, 4}, mask.data())}};
  Session session{load("roberta")};
};

TEST_F(TensorRuns, InputsAreNotCopied) {
  EXPECT_EQ(inputs["input_ids"].bytes(), ids.data());
  const std::vector<float> before = values_of(session.run(inputs)[0]);
  ids[1] = 41;
  EXPECT_NE(values_of(session.run(inputs)[0]), before);
}

TEST_F(TensorRuns, ACopyOfAnOutputKeepsItsElements) {
  const Tensor& lent = session.run(inputs)[0];
  const Tensor kept = lent;  // NOLINT(performance-unnecessary-copy-initialization)
  EXPECT_EQ(kept.bytes(), lent.bytes());
  const std::vector<float> before = values_of(kept);
  for (ids[1] = 41; ids[1] < 45; ++ids[1]) session.run(inputs);
  EXPECT_EQ(values_of(kept), before);
}

TEST_F(TensorRuns, AWarmRunAllocatesNothing) {
  for (int i = 0; i < 3; ++i) session.run(inputs);
  EXPECT_EQ(allocations_in([&] { session.run(inputs); }), 0);
}

TEST_F(TensorRuns, TheSessionWorksAfterAnError) {
  const std::vector<float> before = values_of(session.run(inputs)[0]);
  EXPECT_THAT([&] { session.run({{"ids", inputs["input_ids"]}}); },
              ThrowsMessage<Error>(HasSubstr(R"(no input "ids"; it takes "input_ids")")));
  ids[1] = 12345;
  EXPECT_THAT([&] { session.run(inputs); }, ThrowsMessage<Error>(HasSubstr("12345")));
  ids[1] = 40;
  EXPECT_EQ(values_of(session.run_in_order({inputs["input_ids"], inputs["attention_mask"]})[0]),
            before);
}

TEST_F(TensorRuns, AProfileHoldsOnlyWhatRanSinceItsStart) {
  session.run(inputs);
  session.profiler().start();
  session.run(inputs);
  const std::vector<NodeTime> times = session.profiler().stop();
  EXPECT_EQ(std::ranges::count(times, "Attention", &NodeTime::operation), 2);
  session.run(inputs);
  EXPECT_EQ(session.profiler().stop().size(), times.size());
}

TEST(Tensors, ConvertAndCheckTheirType) {
  const int64_t values[] = {-3, (int64_t{1} << 53) + 1};
  const Tensor tensor = Tensor::borrow({2}, values);
  EXPECT_EQ(tensor.convert(Type::int64).data<int64_t>()[1], values[1]);
  EXPECT_THAT(values_of(tensor.convert(Type::float32)), ElementsAre(-3, 0x1p53F));
  EXPECT_THAT([&] { tensor.data<float>(); }, ThrowsMessage<Error>(HasSubstr("int64")));
}

TEST(Tokenizers, EncodePairsWithOffsets) {
  const Tokenizer tokenizer(kTiny / "bert");
  const Encoding pair = tokenizer.encode_pair("the", "a", {.offsets = true});
  EXPECT_THAT(pair.type_ids, ElementsAre(0, 0, 0, 1, 1));
  EXPECT_EQ(pair.offsets[1].end, 3);
  EXPECT_EQ(tokenizer.decode(pair.ids, false), "[CLS] the [SEP] a [SEP]");
  EXPECT_TRUE(tokenizer.encode("the the", {.max_length = 3}).truncated);
}

TEST(Embedders, ThreadsShareAModel) {
  const std::vector<std::string> texts = {"the mill", "", "the river runs past the mill"};
  const std::vector<float> expected = Embedder(load("bert-opset11")).encode(texts);
  const Model model = load("bert-opset11");
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread(
        [&] { EXPECT_THAT(Embedder(model).encode(texts), Pointwise(FloatNear(1e-6), expected)); });
  }
}

TEST(Embedders, WarmTokensAllocateNothingAndEqualTheirText) {
  Embedder embedder(load("bert-opset11"));
  const std::vector<TokenIds> ids = {Tokenizer(kTiny / "bert-opset11").encode("the mill").ids};
  std::vector<float> vector(embedder.dimensions());
  embedder.encode_tokens(ids, vector.data());
  EXPECT_EQ(allocations_in([&] { embedder.encode_tokens(ids, vector.data()); }), 0);
  EXPECT_EQ(vector, embedder.encode({"the mill"}));
}

TEST(Rerankers, RankByScoreWithNaNLast) {
  Reranker reranker(load("bert-reranker"));
  const std::vector<std::string> texts = {"the mill", "iron", "the river runs"};
  const std::vector<float> scores = reranker.score("the", texts);
  const std::vector<RankedText> best = reranker.rank("the", texts, 2);
  ASSERT_EQ(best.size(), 2U);
  EXPECT_EQ(best[0].score, std::ranges::max(scores));
  EXPECT_EQ(best[1].score, scores[best[1].index]);
  EXPECT_TRUE((RankedText{1, -1} < RankedText{0, NAN}));
  EXPECT_FALSE((RankedText{0, NAN} < RankedText{1, -1}));
}

TEST(Classifiers, KeepOrderOverMoreTextsThanAreTokenisedAtOnce) {
  Classifier classifier(Model(kTiny / "distilbert"));
  EXPECT_THAT(classifier.labels(), ElementsAre("negative", "neutral", "positive"));
  std::vector<std::string> texts(5000, "the mill");
  texts[4500] = "iron";
  const std::vector<Classification> results = classifier.classify(texts);
  EXPECT_EQ(results[4500].scores, classifier.classify({"iron"})[0].scores);
  EXPECT_EQ(results[4999].scores, results[0].scores);
  EXPECT_NE(results[4500].scores, results[0].scores);
}

TEST(MaskFillers, GiveCandidatesForEachMask) {
  const auto masks = MaskFiller(kTiny / "bert").fill("[MASK] the [MASK]", 3);
  ASSERT_THAT(masks, ElementsAre(testing::SizeIs(3), testing::SizeIs(3)));
  EXPECT_TRUE(std::ranges::is_sorted(masks[1], std::greater(), &MaskCandidate::probability));
}

TEST(Generators, ACallbacksExceptionReachesTheCaller) {
  Generator generator(load("gpt2"));
  const GenerateOptions options{.max_tokens = 8, .ignore_eos = true};
  const std::string before = generator.generate("the mill", options);
  const auto throwing = [](const GenerationEvent&) -> bool { throw std::range_error("mine"); };
  EXPECT_THROW(generator.stream({"the mill"}, options, throwing), std::range_error);
  EXPECT_FALSE(generator.stream({"the mill"}, options, [](const auto&) { return false; }));
  EXPECT_EQ(generator.generate("the mill", options), before);
}

TEST(Generators, AScoreIsTheLogitsShare) {
  Generator generator(load("gpt2"));
  const std::vector<float> logits = values_of(generator.logits({40}));
  double total = 0;
  for (const float logit : logits) total += std::exp(logit);
  const std::vector<TextScore> scores = generator.score_tokens({{40, 150}, {}, {9}});
  EXPECT_THAT(scores[0].ids, ElementsAre(40, 150));
  EXPECT_THAT(scores[0].log_probabilities,
              ElementsAre(FloatNear(logits[150] - std::log(total), 1e-4)));
  EXPECT_NEAR(scores[0].perplexity * std::exp(logits[150]) / total, 1, 1e-4);
  EXPECT_TRUE(std::isnan(scores[1].perplexity) && std::isnan(scores[2].perplexity));
}

TEST(Generators, LogitsAreTheGraphs) {
  const Model model = load("gpt2");
  const std::vector<int64_t> ids = {40, 150, 7}, mask = {1, 1, 1}, positions = {0, 1, 2};
  NamedTensors inputs{{"input_ids", Tensor::borrow({1, 3}, ids.data())},
                      {"attention_mask", Tensor::borrow({1, 3}, mask.data())},
                      {"position_ids", Tensor::borrow({1, 3}, positions.data())}};
  for (const Port& port : model.inputs()) {
    inputs.try_emplace(port.name, Tensor::zeros(Type::float32, {1, 2, 0, 16}));
  }
  const Tensor logits = Generator(model).logits({40, 150, 7});
  EXPECT_THAT(logits.shape(), ElementsAre(3, 300));
  EXPECT_THAT(values_of(logits),
              Pointwise(FloatNear(1e-4), values_of(Session(model).run(inputs)[0])));
}

std::string contents_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

TEST(FromMemory, BytesAreCopiedOrElseTheirOwnerIsKept) {
  const std::filesystem::path folder = kTiny / "bert-opset11";
  const std::vector<float> expected = Embedder(folder).encode({"the mill"});
  auto bytes = std::make_shared<std::string>(contents_of(folder / "model.onnx"));
  const std::string original = *bytes;
  {
    Embedder borrowing(Model::from_memory({*bytes, bytes, folder}));
    EXPECT_EQ(borrowing.encode({"the mill"}), expected);
    EXPECT_EQ(bytes.use_count(), 2);
  }
  EXPECT_EQ(bytes.use_count(), 1);
  EXPECT_EQ(*bytes, original);

  const Model copy = Model::from_memory({.bytes = *bytes, .folder = folder});
  std::ranges::fill(*bytes, 0);
  EXPECT_EQ(Embedder(copy).encode({"the mill"}), expected);
  EXPECT_EQ(Tokenizer::from_memory(contents_of(folder / "tokenizer.json")).encode("the mill").ids,
            Tokenizer(folder).encode("the mill").ids);
}

template <class Work>
bool is_cancelled(const Work& work) {
  try {
    work();
    return false;
  } catch (const Error& error) {
    if (error.status() != INGOT_CANCELLED) throw;
    return true;
  }
}

// Cancels `work` ever later until it ends, so as to stop it at each stage. Gives how often it did.
int cancel_throughout(const std::function<void()>& work, const std::function<void()>& check) {
  for (int count = 0, polls = 1;; ++count, polls += 1 + polls / 2) {
    {
      const PollScope scope([left = polls]() mutable { return --left == 0; }, {});
      if (!is_cancelled(work)) return count;
    }
    check();
  }
}

TEST(Cancelling, AtAnyStageLeavesAModelAsItWas) {
  for (const Precision precision : {Precision::exact, Precision::fast}) {
    const ModelOptions options{.precision = precision, .threads = 2};
    const auto logits = [](const Model& model) {
      return values_of(Generator(model).logits({40, 150, 7}));
    };
    const std::vector<float> expected = logits(Model(kTiny / "llama", options));
    std::optional<Model> model;
    EXPECT_GT(cancel_throughout([&] { logits(model.emplace(kTiny / "llama", options)); },
                                [&] { EXPECT_TRUE(!model || logits(*model) == expected); }),
              10);
  }
}

TEST(Cancelling, WithinAPassLeavesAGeneratorAsItWas) {
  Generator generator(Model(kTiny / "llama", {.threads = 2}));
  const auto generate = [&] { return generator.generate("The smith", {.max_tokens = 8}); };
  const std::string expected = generate();
  EXPECT_GT(cancel_throughout(generate, [&] { EXPECT_EQ(generate(), expected); }), 5);
}

TEST_F(TensorRuns, AnotherThreadCancelsThemUntilItResets) {
  const std::vector<float> expected = values_of(session.run(inputs)[0]);
  const Canceller canceller;
  const CancelScope scope(canceller);
  {
    const std::jthread other([&] { canceller.cancel(); });
    while (!is_cancelled([&] { session.run(inputs); })) continue;
  }
  EXPECT_TRUE(is_cancelled([&] { session.run(inputs); }));
  std::jthread([&] { EXPECT_EQ(values_of(session.run(inputs)[0]), expected); }).join();
  canceller.reset();
  EXPECT_EQ(values_of(session.run(inputs)[0]), expected);
}

TEST_F(TensorRuns, WhatAPollThrowsCancelsThemAndIsKept) {
  const PollScope scope([]() -> bool { throw std::range_error("mine"); }, {});
  EXPECT_TRUE(is_cancelled([&] { session.run(inputs); }));
  EXPECT_THROW(std::rethrow_exception(scope.thrown()), std::range_error);
}

TEST(Errors, EachThreadHasItsOwnLastMessage) {
  EXPECT_THROW(Model("first.onnx"), Error);
  std::jthread([] { EXPECT_THROW(Model("second.onnx"), Error); }).join();
  EXPECT_THAT(ingot_last_error(), HasSubstr("first.onnx"));
}

}  // namespace
}  // namespace ingot
