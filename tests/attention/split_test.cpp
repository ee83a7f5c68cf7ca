// Positions split between ranks: the call against the oracle, and what happens when a rank fails.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "ingot/cpp/generator.h"
#include "tests/attention/scenario.h"
#include "tests/attention/thread_ranks.h"

namespace attention_tests {
namespace {

using namespace ingot;
using testing::HasSubstr;

Heads share_of(const Group& group, const Heads& heads) {
  const auto positions = own_positions(group, heads.positions);
  return {std::ssize(positions), heads.heads, heads.size,
          rows_at(positions, heads.values.data(), heads.heads * heads.size)};
}

// With a batch axis, since the sequences' shares are of different rows.
template <class T>
ScoreTable<T> share_of(const Group& group, const ScoreTable<T>& table, const Side& queries,
                       int64_t rows) {
  if (table.values.empty() || table.shape[2] == 1) return table;
  ScoreTable<T> own{{std::ssize(queries.lengths), table.shape[1], rows, table.shape[3]}};
  for (int64_t b = 0; b < own.shape[0]; ++b) {
    for (int64_t row = 0; const int64_t query : own_positions(group, queries.lengths[b])) {
      for (int64_t head = 0; head < own.shape[1]; ++head) {
        std::copy_n(&table.values[table.index({b, head, query, 0})], own.shape[3],
                    &own.values[own.index({b, head, row, 0})]);
      }
      ++row;
    }
  }
  return own;
}

Scenario share_of(const Group& group, const Scenario& whole) {
  Scenario own = whole;
  own.group = group;
  std::vector<int64_t> queries, keys;
  for (Operands& sequence : own.sequences) {
    for (Heads* heads : {&sequence.query, &sequence.key, &sequence.value}) {
      *heads = share_of(group, *heads);
    }
    queries.push_back(sequence.query.positions);
    keys.push_back(sequence.key.positions);
  }
  Dice dice(group.rank());
  own.queries = random_side(dice, queries);
  own.keys = random_side(dice, keys);
  own.bias = share_of(group, whole.bias, whole.queries, own.queries.padded);
  own.mask = share_of(group, whole.mask, whole.queries, own.queries.padded);
  return own;
}

// Puts a rank's rows in their places among all the sequences' rows.
void put_back(const Group& group, const Side& queries, const Heads& own, Heads& all) {
  int64_t row = 0;
  int64_t first = 0;
  for (const int64_t length : queries.lengths) {
    for (const int64_t position : own_positions(group, length)) {
      std::copy_n(own.at(row++, 0), all.heads * all.size, all.at(first + position, 0));
    }
    first += length;
  }
}

void expect_promises_kept(const Scenario& scenario, int ranks) {
  const Outcome expected = scenario.expected();
  for (const Precision level : kLevels) {
    Outcome found = expected;
    std::ranges::fill(found.result.values, NAN);
    std::ranges::fill(found.log_sum_exp.values, NAN);
    on_each_rank(ranks, [&](const Group& group) {
      const Outcome own = share_of(group, scenario).found(level, "auto");
      put_back(group, scenario.queries, own.result, found.result);
      put_back(group, scenario.queries, own.log_sum_exp, found.log_sum_exp);
    });
    expect_promise_kept(found, expected, level);
  }
}

class Split : public testing::TestWithParam<int> {
 protected:
  Dice dice{static_cast<uint32_t>(GetParam())};
  const int ranks = 1 + GetParam() % 5;
};

TEST_P(Split, KeepsItsLevelsPromise) {
  const int64_t most_queries = GetParam() % 13 == 0 ? 600 : GetParam() % 2 == 0 ? 60 : 5;
  expect_promises_kept(Scenario::random(dice, most_queries), ranks);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Split, testing::Range(0, 25));

TEST(SplitCall, AWindowPassesOverWholePages) {
  Dice dice(1);
  const AttentionOptions options{.heads = 2,
                                 .head_size = 8,
                                 .kv_heads = 1,
                                 .alignment = Alignment::bottom_right,
                                 .causal = true,
                                 .window = {150, 0}};
  expect_promises_kept(Scenario(dice, options, {{500, 2001}, {3, 700}}), 3);
}

// The bias absorbs each score, and the logarithm of any total. The ranks hold unequal counts.
TEST(SplitCall, ARowOfTheLowestBiasGivesTheMeanOfAllValues) {
  Dice dice(2);
  Scenario scenario(dice, {.heads = 1, .head_size = 1}, {{3, 4}});
  scenario.sequences[0].value.values = {1, 2, 4, 9};
  scenario.bias = {{1, 1, 1, 1}, {std::numeric_limits<float>::lowest()}};
  on_each_rank(3, [&](const Group& group) {
    EXPECT_THAT(share_of(group, scenario).found(Precision::exact, "auto").result.values,
                testing::ElementsAre(testing::DoubleNear(4, 1e-6)));
  });
}

TEST(SplitCall, EachRankHasTheSameCausalWork) {
  for (const int ranks : {2, 3, 64}) {
    const int64_t length = 2 * ranks * 100;
    for (int rank = 0; rank < ranks; ++rank) {
      ingot_share share{};
      ASSERT_EQ(ingot_share_of(length, rank, ranks, &share), INGOT_OK);
      EXPECT_EQ(share.early.count + share.late.count, 200);
      EXPECT_EQ(share.early.start + share.late.start, length - 100);
    }
  }
}

// Heads of one number, all 1. Returns the call's message, which is empty if it gives the result.
std::string outcome_of(Attention& attention, int64_t length, size_t missing = 0,
                       PerScore<float> bias = {}) {
  const std::vector<float> ones(length, 1);
  std::vector<float> result(length - missing);
  try {
    attention.run({1, {length}, {length}, {ones}, {ones}, {ones}, {result}, bias});
  } catch (const Error& error) {
    return error.what();
  }
  EXPECT_THAT(result, testing::Each(testing::FloatNear(1, 1e-3F)));
  return "";
}

TEST(SplitCall, BadArgumentsOnOneRankFailAllAndDoNoHarm) {
  on_each_rank(3, [](const Group& group) {
    Attention attention({.heads = 1, .head_size = 1}, group);
    const bool is_last = group.rank() == 2;
    EXPECT_THAT(outcome_of(attention, 4, is_last),
                HasSubstr(is_last ? "at least 4 floats" : "rank 2: the result: expected at least"));
    EXPECT_THAT(outcome_of(attention, is_last ? 7 : 4), HasSubstr("share of 15 queries"));
    const std::vector<float> table(12 * 12);
    EXPECT_THAT(outcome_of(attention, 4, 0, {table, {1, 1, 12, 12}}),
                HasSubstr("rows for this rank's 4 queries"));
    Attention other({.heads = 1, .head_size = 1, .causal = is_last}, group);
    EXPECT_THAT(outcome_of(other, 4), HasSubstr("ranks 0 and 2 differ"));
    EXPECT_FALSE(group.is_broken());
    EXPECT_EQ(outcome_of(attention, 4), "");
    EXPECT_THROW(Attention({.heads = 1, .head_size = 1, .backend = "reference"}, group), Error);
  });
}

TEST(SplitCall, AFailedTransferBreaksTheGroupOnAllRanks) {
  const auto work = [](const Group& group) {
    Attention attention({.heads = 1, .head_size = 1}, group);
    EXPECT_EQ(outcome_of(attention, 4), "");
    for (int call = 0; call < 2; ++call) EXPECT_EQ(outcome_of(attention, 4), "the cable is cut");
    EXPECT_TRUE(group.is_broken());
  };
  on_each_rank(3, work, 3);
}

TEST(SplitCall, NobodyWaitsForARankThatHasLeftOrReported) {
  on_each_rank(2, [](const Group& group) {
    if (group.rank() == 1) return void(group.report("no input"));
    Attention attention({.heads = 1, .head_size = 1}, group);
    EXPECT_EQ(outcome_of(attention, 4), "rank 1: no input");
    EXPECT_EQ(outcome_of(attention, 4), "a rank has left");
  });
}

TEST(SplitCall, RanksOnOneHostShareItsCores) {
  int all = 0;
  on_each_rank(1, [&](const Group& group) { all = group.threads(); });
  on_each_rank(2, [&](const Group& group) { EXPECT_EQ(group.threads(), std::max(all / 2, 1)); });
}

TEST(SplitGenerator, ScoresAsOneProcessDoesAfterOneRankHasCancelled) {
  const Model model(INGOT_SOURCE_DIR "/models/tiny/llama", {Precision::exact, Device::cpu, 1});
  const std::vector<TokenIds> texts{{5, 6, 7, 8, 9, 10, 11, 12}, {3, 4}, {9, 8, 7}};
  const std::vector<TextScore> alone = Generator(model).score_tokens(texts);
  on_each_rank(3, [&](const Group& group) {
    Generator generator(model, group);
    const auto stream = [&] {
      return generator.stream_tokens(texts, {}, [&](const auto&) { return group.rank() != 1; });
    };
    if (group.rank() == 1) {
      EXPECT_FALSE(stream());
    } else {
      EXPECT_THAT(stream, testing::ThrowsMessage<Error>("cancelled"));
    }
    const std::vector<TextScore> split = generator.score_tokens(texts);
    for (size_t i = 0; i < texts.size(); ++i) {
      EXPECT_THAT(split[i].log_probabilities,
                  testing::Pointwise(testing::FloatNear(1e-4F), alone[i].log_probabilities));
    }
  });
}

}  // namespace
}  // namespace attention_tests
