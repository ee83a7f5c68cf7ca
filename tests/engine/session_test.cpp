// Plans, outputs and memory, over many runs of one model.
#include "engine/session.h"

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "engine/token_inputs.h"
#include "engine/token_session.h"
#include "tests/support/allocation_count.h"
#include "tests/support/tiny_models.h"

namespace ingot {
namespace {

using testing::FloatNear;
using testing::Pointwise;

// Inputs for sequences whose token at position p is 7 p + 5, with zeros for a past.
struct Inputs {
  Inputs(const Model& model, int64_t batch, int64_t length, int64_t past = 0) {
    tensors.reserve(model.inputs().size());
    for (const Port& port : model.inputs()) {
      const Role role = role_of(port);
      const Tensor& tensor = tensors.emplace_back(
          Tensor::zeros(port.type, evaluate(*shape_for_tokens(port, batch, length, past), {})));
      for (int64_t i = 0; i < tensor.count(); ++i) {
        const int64_t position = past + i % length;
        if (role == Role::ids) tensor.set(i, (7 * position + 5) % 200);
        if (role == Role::positions) tensor.set(i, position);
        if (role == Role::mask) tensor.set<int64_t>(i, 1);
      }
      pointers.push_back(&tensor);
    }
  }
  std::vector<Tensor> tensors;
  std::vector<const Tensor*> pointers;
};

std::vector<float> numbers(const Tensor& tensor, int64_t from = 0) {
  return {tensor.as<float>() + from, tensor.as<float>() + tensor.count()};
}

TEST(Session, OnePlanServesEverySize) {
  for (const char* name : {"bert", "gpt2", "llama", "bert-dynamo23"}) {
    const auto model = load_tiny(name);
    std::vector<int64_t> bindings;
    const auto plan = model->plan_for(Inputs(*model, 1, 1).pointers, bindings);
    for (const auto& [batch, length] : {std::pair{1, 9}, {3, 3}, {4, 1}, {2, 64}}) {
      EXPECT_EQ(model->plan_for(Inputs(*model, batch, length).pointers, bindings), plan) << name;
    }
  }
}

TEST(Session, AWarmRunAllocatesNothing) {
  for (const char* name : {"bert", "bert-opset11", "gpt2"}) {
    const auto model = load_tiny(name, Precision::high);
    Session session(model);
    const Inputs large(*model, 3, 40, 0);
    const Inputs small(*model, 2, 17, 0);
    EXPECT_GT(allocations_in([&] { session.run(large.pointers); }), 0U);
    session.run(large.pointers);
    EXPECT_EQ(allocations_in([&] { session.run(large.pointers); }), 0U) << name;
    EXPECT_EQ(allocations_in([&] { session.run(small.pointers); }), 0U) << name;
  }
}

TEST(Session, PresentsFeedTheNextRunAndKeptOutputsStay) {
  const auto model = load_tiny("gpt2");
  Session session(model);
  const Tensor whole = session.run(Inputs(*model, 1, 8).pointers)[0];
  const std::vector<float> expected = numbers(whole, 7 * whole.shape.back());
  const std::vector<Tensor>* outputs = &session.run(Inputs(*model, 1, 3).pointers);
  for (int64_t past = 3; past < 8; ++past) {
    Inputs step(*model, 1, 1, past);
    for (size_t i = 0, present = 1; i < step.pointers.size(); ++i) {
      if (role_of(model->inputs()[i]) == Role::past) step.pointers[i] = &(*outputs)[present++];
    }
    outputs = &session.run(step.pointers);
  }
  EXPECT_THAT(numbers((*outputs)[0]), Pointwise(FloatNear(1e-4F), expected));
  EXPECT_EQ(numbers(whole, 7 * whole.shape.back()), expected);
}

TEST(Session, ThreadsShareAModel) {
  const auto model = load_tiny("bert", Precision::high);
  std::vector<std::vector<float>> results(8);
  const auto run = [&](size_t i) {
    return numbers(Session(model).run(Inputs(*model, 2, 5 + 3 * static_cast<int>(i)).pointers)[0]);
  };
  {
    std::vector<std::jthread> threads(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      threads[i] = std::jthread([&, i] { results[i] = run(i); });
    }
  }
  for (size_t i = 0; i < results.size(); ++i) EXPECT_EQ(results[i], run(i));
}

TEST(TokenModel, AnEncoderGetsNoCache) {
  for (const char* name : {"bert", "roberta", "t5-encoder"}) {
    EXPECT_NE(TokenModel(load_tiny(name)).plan({.cached = true})->cache_refusal, std::nullopt);
  }
}

TEST(TokenSession, APromptInPartsGivesTheLogitsOfTheWhole) {
  for (const char* name : {"gpt2", "llama", "gpt2-merged", "gpt2-no-past", "llama-dynamo23"}) {
    TokenSession session(std::make_shared<TokenModel>(load_tiny(name)));
    std::vector<int32_t> ids(40);
    std::iota(ids.begin(), ids.end(), 11);
    const auto part = [&](size_t first, size_t count) {
      return std::span(ids).subspan(first, count);
    };
    const std::vector<int64_t> rows{39, 0};
    const TokenRequest whole{.ids = ids, .rows = std::span(rows).first(1)};
    session.run({.readout = Readout::rows}, {&whole, 1});
    const std::vector<float> expected(session.numbers(0).begin(), session.numbers(0).end());

    const TokenJob job{.readout = Readout::rows, .cached = true};
    const std::vector<int32_t> ours{1};
    const std::vector<int32_t> theirs{0};
    session.run(job, std::vector<TokenRequest>{{.ids = part(0, 25), .pages = ours}});
    EXPECT_TRUE(session.numbers(0).empty());
    session.run(job, std::vector<TokenRequest>{{.ids = part(9, 4), .pages = theirs},
                                               {.ids = part(25, 14), .past = 25, .pages = ours}});
    session.run(job, std::vector<TokenRequest>{
                         {.ids = part(39, 1), .rows = {&rows[1], 1}, .past = 39, .pages = ours},
                         {.ids = part(2, 3), .past = 4, .pages = theirs}});
    EXPECT_THAT(session.numbers(0), Pointwise(FloatNear(1e-4F), expected)) << name;
  }
}

}  // namespace
}  // namespace ingot
