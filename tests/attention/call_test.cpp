// Every backend at every level against the oracle: random features, then the hard numbers.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/attention/scenario.h"

namespace attention_tests {
namespace {

using namespace ingot;

// Calls `check(level, outcome)` for each way to run the scenario.
void for_each_way(Scenario& scenario, const std::function<void(Precision, const Outcome&)>& check) {
  const int64_t rows = std::ranges::max(scenario.queries.lengths) * scenario.options.heads /
                       scenario.sequences[0].key.heads;
  for (const Precision level : kLevels) {
    bool int8 = false;
    for (const std::string backend : {"auto", "tiled", "split_keys", "reference"}) {
      if (backend == "split_keys" && (rows > 64 || int8)) continue;
      if (backend == "reference" && level != Precision::exact) continue;
      const Outcome found = scenario.found(level, backend);
      int8 = scenario.arithmetic == "int8";
      SCOPED_TRACE(backend + " in " + std::string(scenario.arithmetic));
      check(level, found);
    }
  }
}

void expect_promises_kept(Scenario& scenario) {
  const Outcome expected = scenario.expected();
  for_each_way(scenario, [&](Precision level, const Outcome& found) {
    expect_promise_kept(found, expected, level);
  });
}

class Seeded : public testing::TestWithParam<int> {
 protected:
  Dice dice{static_cast<uint32_t>(GetParam())};
};

TEST_P(Seeded, EveryBackendKeepsItsLevelsPromise) {
  const int64_t most_queries = GetParam() % 30 == 0 ? 600 : GetParam() % 2 == 0 ? 40 : 7;
  Scenario scenario = Scenario::random(dice, most_queries);
  expect_promises_kept(scenario);
}

TEST_P(Seeded, BitsDependOnNeitherBackendNorThreadsNorLayout) {
  Scenario scenario = Scenario::random(dice, 21);
  for (const Precision level : kLevels) {
    const Outcome tiled = scenario.found(level, "tiled");
    scenario.options.threads = scenario.options.threads % 3 + 1;
    scenario.query = scenario.key = scenario.value = random_storage(dice);
    const Outcome other =
        scenario.found(level, scenario.arithmetic == "int8" ? "tiled" : "split_keys");
    EXPECT_TRUE(tiled.result.values == other.result.values) << scenario.arithmetic;
    EXPECT_TRUE(tiled.log_sum_exp.values == other.log_sum_exp.values);
  }
}

std::vector<bool> spoilt_rows(const Heads& result) {
  std::vector<bool> spoilt(result.positions * result.heads);
  for (size_t i = 0; i < result.values.size(); ++i) {
    if (!std::isfinite(result.values[i])) spoilt[i / result.size] = true;
  }
  return spoilt;
}

TEST_P(Seeded, NanAndInfinityReachTheRowsThatSeeThem) {
  enum Target { in_query, in_key, in_value, in_bias };
  const auto target = static_cast<Target>(GetParam() % 4);
  const float poison = std::array{NAN, INFINITY, -INFINITY}[GetParam() / 4 % 3];
  const int64_t queries = dice.between(2, 20);
  const int64_t keys = dice.one_in(2) ? dice.between(30, 100) : dice.between(513, 600);
  Scenario scenario(dice, {.heads = 4, .head_size = 24, .kv_heads = 2, .threads = 2},
                    {{queries, keys}, {3, 9}});
  // A hidden key's value is still multiplied by a weight of zero, unless its block is skipped.
  if (target != in_value && dice.one_in(2)) {
    scenario.options.alignment = Alignment::bottom_right;
    scenario.options.causal = true;
    scenario.options.window.left = keys - queries / 2;
  }
  if (target != in_value && dice.one_in(3)) {
    scenario.mask = {{1, 1, queries + 1, keys}};
    for (uint8_t& byte : scenario.mask.values) byte = !dice.one_in(3);
  }
  if (dice.one_in(3)) scenario.options.softmax = Softmax::off_by_one;

  const int64_t q = dice.between(0, queries - 1);
  const int64_t k =
      std::array{int64_t{0}, keys - queries / 2, dice.between(0, keys - 1)}[dice.between(0, 2)];
  Operands& operands = scenario.sequences[0];
  double& key_number = operands.key.at(k, 1)[5];
  if (target == in_query) operands.query.at(q, 2)[5] = poison;
  if (target == in_value) operands.value.at(k, 1)[5] = poison;
  if (target == in_bias) {
    scenario.bias = {{2, 4, queries + 1, keys}};
    scenario.bias.values[scenario.bias.index({0, 2, q, k})] = poison;
  }
  // An integer key has one scale, so an infinite one is NaN even to a query that would score it
  // -infinity.
  std::vector<bool> in_integers;
  if (target == in_key) {
    key_number = NAN;
    in_integers = spoilt_rows(scenario.expected().result);
    key_number = poison;
  }
  Outcome expected = scenario.expected();
  const std::vector<bool> in_floats = spoilt_rows(expected.result);
  for_each_way(scenario, [&](Precision level, Outcome found) {
    const bool in_f32 = level == Precision::exact || (queries <= 2 && keys > 64);  // so few rows
    const auto& spoilt = target == in_key && !in_f32 ? in_integers : in_floats;
    EXPECT_EQ(spoilt_rows(found.result), spoilt) << "key " << k;
    std::vector<double> rest = expected.result.values;
    for (size_t i = 0; i < rest.size(); ++i) {
      if (spoilt[i / found.result.size]) rest[i] = found.result.values[i] = 0;
    }
    EXPECT_LE(relative_error(found.result.values, rest, level), allowed_error(level));
  });
}

TEST_P(Seeded, RotaryPositionsFollowTheFormula) {
  const int64_t heads = dice.between(1, 3);
  const int64_t size = dice.between(2, 70);
  const RotaryOptions options = dice.rotary(size);
  const Side side = random_side(dice, {dice.between(0, 140), dice.between(1, 3)});
  const std::vector<int64_t> starts{dice.between(-70, 70), dice.between(0, 100'000'000)};
  StoredHeads input(side, random_storage(dice), heads, size);
  StoredHeads other(side, random_storage(dice), heads, size);
  StoredHeads& result = dice.one_in(2) ? input : other;
  std::vector<Heads> expected;
  for (size_t b = 0; b < 2; ++b) {
    input.write(b, expected.emplace_back(dice.heads(side.lengths[b], heads, size)));
    rotate(expected[b], options, starts[b]);
  }
  RotaryEmbedding(heads, size, options, 2)
      .run({2, side.view(), input.view<const float>(), result.view<float>(), starts});
  for (size_t b = 0; b < 2; ++b) {
    const Heads found = result.read(b, 0, side.lengths[b]);
    EXPECT_LE(relative_error(found.values, expected[b].values, Precision::exact), 1e-6);
  }
  EXPECT_EQ(std::ranges::count_if(result.floats, [](float x) { return !std::isnan(x); }),
            (side.lengths[0] + side.lengths[1]) * heads * size);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Seeded, testing::Range(0, 150));

class HardNumbers : public testing::Test {
 protected:
  Dice dice{1};
  Scenario scenario{dice, {.heads = 2, .head_size = 64, .threads = 2}, {{30, 700}}};
  Operands& operands = scenario.sequences[0];
};

TEST_F(HardNumbers, SingleHiddenRowsAmongVisibleOnesGiveZeros) {
  const auto hide_rows = [](auto& table, auto shown, auto hidden) {
    table = {{1, 1, 30, 700}};
    std::ranges::fill(table.values, shown);
    for (const int64_t row : {0, 8, 29}) std::fill_n(&table.values[row * 700], 700, hidden);
  };
  hide_rows(scenario.mask, 1, 0);
  EXPECT_EQ(std::ranges::count(scenario.expected().log_sum_exp.values, -INFINITY), 6);
  expect_promises_kept(scenario);
  scenario.mask = {};
  hide_rows(scenario.bias, 0, -INFINITY);
  expect_promises_kept(scenario);
}

// Such rows' bands are reversed intervals, which once led past the end of the bias.
TEST_F(HardNumbers, WindowsMayLieFarPastTheLastKey) {
  scenario = Scenario(dice, {.heads = 1, .head_size = 8, .window = {2, 2}}, {{500, 20}});
  scenario.bias = {{1, 1, 500, 20}};
  scenario.mask = {{1, 1, 1, 20}};
  std::ranges::fill(scenario.mask.values, 1);
  expect_promises_kept(scenario);
}

// Which rows share a strip depends on the threads, and a strip skips what all its rows hide.
TEST_F(HardNumbers, ARowDoesNotFeelWhatItsNeighboursHide) {
  constexpr int64_t kQueries = 200, kKeys = 700;
  scenario = Scenario(dice, {.heads = 1, .head_size = 32}, {{kQueries, kKeys}});
  // Runs of seven rows see the first chunk of keys, the second, or nothing.
  const auto fill = [](auto& table, auto shown, auto hidden) {
    table = {{1, 1, kQueries, kKeys}};
    for (int64_t at = 0; at < kQueries * kKeys; ++at) {
      table.values[at] = at / kKeys / 7 % 3 == at % kKeys / 512 ? shown : hidden;
    }
  };
  const auto expect_same_bits = [&] {
    for (const Precision level : kLevels) {
      scenario.options.threads = 1;
      const Outcome alone = scenario.found(level, "tiled");
      scenario.options.threads = 2;
      EXPECT_TRUE(scenario.found(level, "tiled").result.values == alone.result.values)
          << scenario.arithmetic;
    }
  };
  fill(scenario.mask, 1, 0);
  expect_same_bits();
  expect_promises_kept(scenario);
  scenario.mask = {};
  for (const float hidden : {-INFINITY, -1e4F, -3e38F}) {
    SCOPED_TRACE(hidden);
    fill(scenario.bias, 0.0F, hidden);
    expect_same_bits();
  }
}

TEST_F(HardNumbers, AFiniteBiasHidesNothingByItself) {
  scenario.bias = {{1, 1, 30, 700}};
  std::fill_n(&scenario.bias.values[5 * 700], 14 * 700, -1e4F);
  for_each_way(scenario, [&](Precision level, const Outcome& found) {
    // In f32, a score beside that bias keeps three decimals.
    EXPECT_LE(relative_error(found.result.values, scenario.expected().result.values, level),
              std::max(allowed_error(level), 1e-3));
  });
}

TEST_F(HardNumbers, Int8LeavesSharpRowsToInt16) {
  const std::vector<int64_t> sharp{3, 4, 17};
  for (const int64_t row : sharp) {
    for (int64_t c = 0; c < 2 * 64; ++c) operands.query.at(row, 0)[c] *= 32;
  }
  expect_promises_kept(scenario);
  const Heads high = scenario.found(Precision::high, "tiled").result;
  const Heads fast = scenario.found(Precision::fast, "tiled").result;
  for (int64_t row = 0; row < 30; ++row) {
    const bool in_int16 = scenario.arithmetic == "int16" || std::ranges::count(sharp, row) == 1;
    EXPECT_EQ(std::equal(high.at(row, 0), high.at(row, 0) + 2 * 64, fast.at(row, 0)), in_int16)
        << "row " << row;
  }
}

TEST_F(HardNumbers, HugeValuesOfHiddenKeysCostNoAccuracy) {
  scenario.mask = {{1, 1, 1, 700}};
  for (int64_t key = 0; key < 700; ++key) scenario.mask.values[key] = key % 4 != 0;
  for (int round = 0; round < 4; ++round) {
    for (int64_t key = 0; key < 700; key += 4) {
      for (int64_t c = 0; c < 2 * 64; ++c) operands.value.at(key, 0)[c] *= 10;
    }
    expect_promises_kept(scenario);
  }
}

TEST_F(HardNumbers, KeysMayShareAnOffsetOfAThousandTimesTheirSpread) {
  const std::vector<float> offset = dice.numbers(2 * 64, 1000);
  for (size_t i = 0; i < operands.key.values.size(); ++i) {
    operands.key.values[i] = static_cast<float>(operands.key.values[i] + offset[i % offset.size()]);
  }
  for (const bool causal : {false, true}) {
    scenario.options.causal = causal;
    const std::vector<double> expected = scenario.expected().result.values;
    for (const Precision level : {Precision::high, Precision::fast}) {
      const double error =
          relative_error(scenario.found(level, "auto").result.values, expected, level);
      EXPECT_LE(error, allowed_error(level));
      RecordProperty(std::string(scenario.arithmetic) + (causal ? "_causal" : ""),
                     testing::PrintToString(error));
    }
  }
}

// Many light keys together outweigh the one heavy key, though each would round to nothing.
TEST_F(HardNumbers, OneKeyMayTakeMostOfEachRowsWeight) {
  scenario.bias = {{1, 1, 1, 700}};
  for (const float lead : {4.0F, 7.0F, 10.0F}) {
    scenario.bias.values[0] = lead;
    expect_promises_kept(scenario);
  }
}

TEST_F(HardNumbers, OperandsMayBeHugeOrTiny) {
  for (double& number : operands.query.values) number *= 0x1p-50;
  for (double& number : operands.key.values) number *= 0x1p50;
  for (double& number : operands.value.values) number *= 0x1p80;
  expect_promises_kept(scenario);
}

}  // namespace
}  // namespace attention_tests
