// The multi-head layer against the oracle, whole and through its cache.
#include <gmock/gmock.h>

#include <algorithm>

#include "ingot/cpp/multi_head_attention.h"
#include "tests/attention/scenario.h"
#include "tests/attention/thread_ranks.h"
#include "tests/support/allocation_count.h"

namespace attention_tests {
namespace {

using namespace ingot;
using Floats = std::vector<float>;

struct Dense {
  Dense(Dice& dice, int64_t from, int64_t to)
      : inputs(from),
        outputs(to),
        weight(dice.numbers(to * from, 1 / std::sqrt(from))),
        bias(dice.numbers(dice.one_in(2) ? to : 0, 0.3F)) {}

  template <class Real>
  Heads apply(const std::vector<Real>& rows, int64_t heads) const {
    Heads result{std::ssize(rows) / inputs, heads, outputs / heads};
    for (int64_t i = 0; i < std::ssize(result.values); ++i) {
      double& sum = result.values[i] = bias.empty() ? 0 : bias[i % outputs];
      for (int64_t c = 0; c < inputs; ++c) {
        sum += double{rows[i / outputs * inputs + c]} * weight[i % outputs * inputs + c];
      }
    }
    return result;
  }
  Linear view() const { return {weight, bias}; }

  int64_t inputs, outputs;
  Floats weight, bias;
};

struct Weights {
  Weights(Dice& dice, AttentionOptions given, bool is_cross)
      : options(std::move(given)),
        cross(is_cross),
        query(dice, dice.between(8, 70), options.heads * options.head_size),
        key(dice, cross ? dice.between(8, 70) : query.inputs, options.kv_heads * options.head_size),
        value(dice, key.inputs, options.kv_heads * options.value_size),
        output(dice, options.heads * options.value_size, dice.between(8, 70)) {}

  // From a copy that is gone at once, since the layer must not read its weights again.
  MultiHeadAttention layer(const Group& group = {}) const {
    const Weights copy = *this;
    return {options,
            {query.inputs, copy.query.view(), copy.key.view(), copy.value.view(),
             copy.output.view(), cross ? key.inputs : 0, output.outputs},
            group};
  }
  std::vector<double> expected(const Floats& input, const Floats& source, int64_t start,
                               const BiasOf& bias = {}) const {
    const Floats& seen = cross ? source : input;
    const Operands heads{query.apply(input, options.heads), key.apply(seen, options.kv_heads),
                         value.apply(seen, options.kv_heads), start};
    return output.apply(attend(options, heads, bias).result.values, 1).values;
  }

  AttentionOptions options;
  bool cross;
  Dense query, key, value, output;
};

struct Text {
  Floats input, source;
  int64_t length, source_length, start;
  int64_t done = 0;
  Floats output{};
};

class Layer : public testing::TestWithParam<int> {
 protected:
  Layer() {
    weights.options.precision = level;
    for (int i = 0; i < 3; ++i) {
      const int64_t length = dice.between(1, i == 0 && GetParam() % 7 == 0 ? 600 : 90);
      const int64_t source_length = weights.cross ? dice.between(1, i == 0 ? 700 : 70) : 0;
      texts.push_back({dice.numbers(length * weights.query.inputs),
                       dice.numbers(source_length * weights.key.inputs), length, source_length,
                       dice.between(0, 5000)});
    }
  }

  // Runs the given numbers of each text's next tokens. A source goes in with its text's first.
  void advance(MultiHeadAttention& layer, const std::vector<int64_t>& counts, bool cached,
               const ScoreTable<float>& bias = {}, const ScoreTable<uint8_t>& mask = {}) {
    Floats input;
    Floats source;
    std::vector<int64_t> ids, lengths, source_lengths, starts;
    for (int64_t id = 0; id < std::ssize(texts); ++id) {
      if (counts[id] == 0) continue;
      const Text& text = texts[id];
      const auto first = text.input.begin() + text.done * weights.query.inputs;
      input.insert(input.end(), first, first + counts[id] * weights.query.inputs);
      if (text.done == 0) source.insert(source.end(), text.source.begin(), text.source.end());
      ids.push_back(id);
      lengths.push_back(counts[id]);
      source_lengths.push_back(text.done == 0 ? text.source_length : 0);
      starts.push_back(text.start);
    }
    Floats output(input.size() / weights.query.inputs * weights.output.outputs);
    layer.run({ids.size(),
               {input, 0, lengths},
               output,
               {source, 0, source_lengths},
               {ids.data(), cached ? ids.size() : 0},
               starts,
               bias.view(),
               mask.view()});
    auto next = output.begin();
    for (const int64_t id : ids) {
      const int64_t floats = counts[id] * weights.output.outputs;
      texts[id].output.insert(texts[id].output.end(), next, next + floats);
      texts[id].done += counts[id];
      next += floats;
    }
  }
  std::vector<int64_t> whole() const { return {texts[0].length, texts[1].length, texts[2].length}; }

  void expect_promise_kept(const Text& text, const BiasOf& bias = {}) const {
    EXPECT_LE(relative_error({text.output.begin(), text.output.end()},
                             weights.expected(text.input, text.source, text.start, bias), level),
              allowed_error(level));
  }

  Dice dice{static_cast<uint32_t>(GetParam())};
  const Precision level = kLevels[GetParam() % 3];
  Weights weights{dice, dice.options(), GetParam() % 2 == 1};
  std::vector<Text> texts;
};

// Dealt and replicated tokens follow one another, and the long step changes the keys' keeper.
TEST_P(Layer, GoesOnFromACacheThatIsSplit) {
  if (weights.cross) return;
  weights.options.causal = true;
  const std::vector<std::pair<int64_t, bool>> calls{
      {dice.between(1, 90), true}, {1, false}, {256, false}, {1, false}, {3, true}, {2, false}};
  int64_t length = 0;
  for (const auto& [count, dealt] : calls) length += count;
  const int64_t width = weights.query.inputs, outputs = weights.output.outputs;
  Text text{dice.numbers(length * width), {}, length, 0, 17, 0, Floats(length * outputs, NAN)};
  on_each_rank(2 + GetParam() % 3, [&](const Group& group) {
    MultiHeadAttention layer = weights.layer(group);
    const std::vector<int64_t> id{5}, start{text.start};
    int64_t done = 0;
    for (const auto& [count, dealt] : calls) {
      const auto own = own_positions(dealt ? group : Group(), count);
      const Floats input = rows_at(own, &text.input[done * width], width);
      Floats output(own.size() * outputs);
      const LayerArguments arguments{1, {input, std::ssize(own)}, output, {}, id, start};
      dealt ? layer.run(arguments) : layer.step(arguments);
      for (size_t i = 0; i < own.size() && (dealt || group.rank() == 1); ++i) {
        std::copy_n(&output[i * outputs], outputs, &text.output[(done + own[i]) * outputs]);
      }
      EXPECT_EQ(layer.cached(5), done += count);
    }
    layer.release(5);
    EXPECT_EQ(layer.cached(5), 0);
  });
  expect_promise_kept(text);
}

TEST_P(Layer, KeepsItsLevelsPromise) {
  ScoreTable<float> bias{{1, weights.options.heads, 1, 700}};
  bias.values = dice.numbers(std::ssize(bias.values));
  ScoreTable<uint8_t> mask{{3, 1, 1, 700}};
  for (uint8_t& byte : mask.values) byte = !dice.one_in(4);
  MultiHeadAttention layer = weights.layer();
  advance(layer, whole(), false, bias, mask);
  for (int64_t b = 0; b < 3; ++b) {
    expect_promise_kept(texts[b], [&](int64_t head, int64_t q, int64_t k) {
      if (mask.values[mask.index({b, head, q, k})] == 0) return std::optional<double>();
      return std::optional<double>(bias.values[bias.index({b, head, q, k})]);
    });
    EXPECT_EQ(layer.cached(b), 0);
  }
}

TEST_P(Layer, StepsInAnyBatchGiveTheBitsOfOnePrompt) {
  if (weights.cross) {
    weights.options.alignment = Alignment::top_left;  // the last query is not known in advance
  } else {
    weights.options.causal = true;
  }
  MultiHeadAttention layer = weights.layer();
  advance(layer, whole(), true);
  const std::vector<Text> at_once = texts;
  for (int64_t id = 0; id < 3; ++id) {
    expect_promise_kept(texts[id]);
    EXPECT_EQ(layer.cached(id), weights.cross ? texts[id].source_length : texts[id].length);
    layer.release(id);
    texts[id].done = 0;
    texts[id].output.clear();
  }
  while (std::ranges::any_of(texts, [](const Text& text) { return text.done < text.length; })) {
    std::vector<int64_t> counts;
    counts.reserve(texts.size());
    for (const Text& text : texts) {
      counts.push_back(std::min(text.length - text.done, dice.between(0, dice.one_in(4) ? 70 : 1)));
    }
    advance(layer, counts, true);
  }
  for (int64_t id = 0; id < 3; ++id) EXPECT_TRUE(texts[id].output == at_once[id].output) << id;
}

INSTANTIATE_TEST_SUITE_P(Seeds, Layer, testing::Range(0, 48));

class OneLayer : public testing::Test {
 protected:
  void step(MultiHeadAttention& layer, int64_t id, int64_t tokens) {
    layer.run(
        {.input = {{input.data(), static_cast<size_t>(tokens * weights.query.inputs)}, tokens},
         .output = {output.data(), static_cast<size_t>(tokens * weights.output.outputs)},
         .ids = {&id, 1}});
  }
  static auto refuses(const char* words) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
  }

  Dice dice{1};
  Weights weights{dice,
                  {.heads = 4,
                   .head_size = 16,
                   .kv_heads = 2,
                   .value_size = 16,
                   .causal = true,
                   .rotary = RotaryOptions{},
                   .threads = 2},
                  false};
  Floats input = dice.numbers(70 * weights.query.inputs);
  Floats output = Floats(70 * weights.output.outputs);
};

TEST_F(OneLayer, StepsWithinAPageAllocateNothing) {
  MultiHeadAttention layer = weights.layer();
  step(layer, 7, 70);
  EXPECT_EQ(allocations_in([&] {
              for (int i = 0; i < 50; ++i) step(layer, 7, 1);
            }),
            0);
  EXPECT_EQ(layer.cached(7), 120);
}

TEST_F(OneLayer, AReleasedSequencesNanDoesNotReachTheNext) {
  for (const Precision level : kLevels) {
    weights.options.precision = level;
    MultiHeadAttention layer = weights.layer();
    step(layer, 1, 5);
    const Floats clean = output;
    const Floats kept = std::exchange(input, Floats(input.size(), NAN));
    step(layer, 2, 70);
    layer.release(2);
    input = kept;
    output = clean;
    step(layer, 3, 5);
    EXPECT_EQ(output, clean);
  }
}

TEST_F(OneLayer, ASourceMayComeBeforeItsQueries) {
  const Weights cross(dice, {.heads = 2, .head_size = 8, .kv_heads = 2, .value_size = 8}, true);
  const Floats source = dice.numbers(600 * cross.key.inputs);
  const Floats token = dice.numbers(cross.query.inputs);
  const std::vector<int64_t> ids{4};
  Floats found(cross.output.outputs);
  MultiHeadAttention layer = cross.layer();
  layer.run({.source = {source, 600}, .ids = ids});
  layer.run({.input = {token, 1}, .output = found, .ids = ids});
  EXPECT_LE(relative_error({found.begin(), found.end()}, cross.expected(token, source, 0),
                           Precision::high),
            allowed_error(Precision::high));
}

TEST_F(OneLayer, ARefusedCallLeavesTheCacheAsItWas) {
  weights.options.backend = "split_keys";
  MultiHeadAttention layer = weights.layer();
  step(layer, 1, 5);
  EXPECT_THAT([&] { step(layer, 1, 70); }, refuses("split_keys declines"));
  const std::vector<int64_t> twice{1, 1};
  EXPECT_THAT(
      [&] { layer.run({.batch = 2, .input = {input, 35}, .output = output, .ids = twice}); },
      refuses("sequence 1 is in the batch twice"));
  EXPECT_THAT([&] { layer.run({.input = {input, 69}, .output = output}); },
              refuses("expected 69 tokens"));
  EXPECT_THAT([&] { layer.run({.input = {input, 70}, .output = output, .source = {input, 70}}); },
              refuses("takes no source"));
  EXPECT_EQ(layer.cached(1), 5);
}

TEST_F(OneLayer, RefusesWeightsOfTheWrongSizeAndACacheForTheReference) {
  weights.options.backend = "reference";
  MultiHeadAttention layer = weights.layer();
  EXPECT_THAT([&] { step(layer, 1, 1); }, refuses("cannot read a paged cache"));
  weights.key.weight.pop_back();
  EXPECT_THAT([&] { weights.layer(); }, refuses("the key projection: expected 32 x"));
}

}  // namespace
}  // namespace attention_tests
