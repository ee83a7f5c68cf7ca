// Scatters sequences into each layout, calls the library, and gathers what it wrote.
#include "tests/attention/scenario.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace attention_tests {
namespace {

using namespace ingot;

void append(Heads& all, const Heads& more) {
  all.positions += more.positions;
  all.heads = more.heads;
  all.size = more.size;
  all.values.insert(all.values.end(), more.values.begin(), more.values.end());
}

int64_t first_token(const Side& side, size_t sequence) {
  if (!side.offsets.empty()) return side.offsets[sequence];
  return std::accumulate(side.lengths.begin(), side.lengths.begin() + sequence, int64_t{0});
}

// Hides single scores, runs that span pages, or whole rows.
template <class T>
void hide_some(Dice& dice, ScoreTable<T>& table, T hidden) {
  const int64_t keys = table.shape[3];
  const bool scattered = dice.one_in(2);
  int64_t first = 0;
  int64_t end = 0;
  for (auto row = table.values.begin(); row != table.values.end(); row += keys) {
    if (row == table.values.begin() || dice.one_in(12)) {
      first = dice.one_in(3) ? 0 : dice.between(0, keys);
      end = dice.one_in(3) ? keys : dice.between(first, keys);
    }
    std::fill(row + first, row + end, hidden);
    for (int64_t k = 0; scattered && k < keys; ++k) {
      if (dice.one_in(3)) row[k] = hidden;
    }
  }
}

}  // namespace

StoredHeads::StoredHeads(Side side, Storage storage, int64_t heads, int64_t size)
    : side_(std::move(side)), storage_(storage), heads_(heads), size_(size) {
  const int64_t batch = std::ssize(side_.lengths);
  const int64_t step = size + storage.gap;
  const int64_t token = heads * step;
  const bool packed = storage.layout == Layout::thd;
  strides_ = {side_.padded * token, token, step};
  if (storage.layout == Layout::sbhd) strides_ = {token, batch * token, step};
  if (storage.layout == Layout::bhsd) strides_ = {side_.padded * token, step, side_.padded * step};
  floats.assign((packed ? first_token(side_, batch) : batch * side_.padded) * token, NAN);
}

int64_t StoredHeads::at(size_t sequence, int64_t position, int64_t head) const {
  const int64_t start = storage_.layout == Layout::thd
                            ? first_token(side_, sequence) * strides_.position
                            : static_cast<int64_t>(sequence) * strides_.batch;
  return start + position * strides_.position + head * strides_.head;
}

int64_t StoredHeads::room(size_t sequence) const {
  if (storage_.layout != Layout::thd) return side_.padded;
  return first_token(side_, sequence + 1) - first_token(side_, sequence);
}

void StoredHeads::write(size_t sequence, const Heads& heads) {
  for (int64_t position = 0; position < heads.positions; ++position) {
    for (int64_t head = 0; head < heads_; ++head) {
      std::copy_n(heads.at(position, head), size_, &floats[at(sequence, position, head)]);
    }
  }
}

Heads StoredHeads::read(size_t sequence, int64_t first, int64_t count) const {
  Heads heads{count, heads_, size_};
  for (int64_t i = 0; i < count * heads_; ++i) {
    std::copy_n(&floats[at(sequence, first + i / heads_, i % heads_)], size_,
                &heads.values[i * size_]);
  }
  return heads;
}

void expect_promise_kept(const Outcome& found, const Outcome& expected, Precision level) {
  ASSERT_LE(relative_error(found.result.values, expected.result.values, level),
            allowed_error(level));
  const int64_t size = expected.result.size;
  for (int64_t row = 0; row < std::ssize(expected.log_sum_exp.values); ++row) {
    const double sum = expected.log_sum_exp.values[row];
    if (sum == -INFINITY) {
      ASSERT_EQ(found.log_sum_exp.values[row], -INFINITY) << "row " << row;
      const double* first = &found.result.values[row * size];
      ASSERT_EQ(std::count(first, first + size, 0), size) << "row " << row;
    } else {
      ASSERT_NEAR(found.log_sum_exp.values[row], sum, allowed_error(level) * (1 + std::abs(sum)))
          << "row " << row;
    }
  }
}

Side random_side(Dice& dice, const std::vector<int64_t>& lengths) {
  Side side{.lengths = lengths, .padded = std::ranges::max(lengths) + dice.between(0, 2)};
  if (dice.one_in(2)) return side;
  side.offsets = {0};
  for (const int64_t length : lengths) {
    side.offsets.push_back(side.offsets.back() + length + dice.between(0, 1));
  }
  return side;
}

Storage random_storage(Dice& dice) {
  return {static_cast<Layout>(dice.between(0, 3)), dice.one_in(2) ? 0 : dice.between(1, 9)};
}

Scenario::Scenario(Dice& dice, AttentionOptions given,
                   const std::vector<std::pair<int64_t, int64_t>>& lengths)
    : options(std::move(given)) {
  const int64_t kv_heads = options.kv_heads != 0 ? options.kv_heads : options.heads;
  const int64_t value_size = options.value_size != 0 ? options.value_size : options.head_size;
  for (const auto& [query_count, key_count] : lengths) {
    sequences.push_back({dice.heads(query_count, options.heads, options.head_size),
                         dice.heads(key_count, kv_heads, options.head_size),
                         dice.heads(key_count, kv_heads, value_size)});
    queries.lengths.push_back(query_count);
    keys.lengths.push_back(key_count);
    queries.padded = std::max(queries.padded, query_count);
    keys.padded = std::max(keys.padded, key_count);
  }
}

Scenario Scenario::random(Dice& dice, int64_t most_queries) {
  std::vector<std::pair<int64_t, int64_t>> lengths(dice.between(1, 3));
  for (auto& [query_count, key_count] : lengths) {
    query_count = dice.one_in(15) ? 0 : dice.between(1, most_queries);
    key_count = dice.one_in(3) ? dice.between(500, 1200) : dice.between(1, 140);
    if (dice.one_in(4)) key_count = dice.one_in(4) ? 0 : query_count;
  }
  Scenario made(dice, dice.options(), lengths);
  for (Operands& sequence : made.sequences) sequence.start = dice.between(-100, 100000);
  made.queries = random_side(dice, made.queries.lengths);
  made.keys = random_side(dice, made.keys.lengths);
  for (Storage* storage : {&made.query, &made.key, &made.value, &made.result}) {
    *storage = random_storage(dice);
  }
  const auto shape = [&] {
    std::array<int64_t, 4> sizes{std::ssize(lengths), made.options.heads, made.queries.padded + 1,
                                 made.keys.padded + 1};
    for (size_t axis = 0; axis < 4; ++axis) {
      if (dice.one_in(axis == 3 ? 10 : 3)) sizes[axis] = 1;
    }
    return sizes;
  };
  if (dice.one_in(3)) {
    made.bias = {shape()};
    made.bias.values = dice.numbers(std::ssize(made.bias.values));
    if (dice.one_in(2)) hide_some<float>(dice, made.bias, -INFINITY);
  }
  if (dice.one_in(3)) {
    made.mask = {shape()};
    for (uint8_t& byte : made.mask.values) byte = dice.between(1, 255);
    hide_some<uint8_t>(dice, made.mask, 0);
  }
  return made;
}

Outcome Scenario::expected() const {
  Outcome all;
  for (int64_t b = 0; b < std::ssize(sequences); ++b) {
    const Outcome own = attend(options, sequences[b], [&](int64_t head, int64_t q, int64_t k) {
      const std::array place{b, head, q, k};
      const bool hidden = !mask.values.empty() && mask.values[mask.index(place)] == 0;
      const double added = bias.values.empty() ? 0 : bias.values[bias.index(place)];
      return hidden ? std::nullopt : std::optional(added);
    });
    append(all.result, own.result);
    append(all.log_sum_exp, own.log_sum_exp);
  }
  return all;
}

Outcome Scenario::found(Precision level, const std::string& backend) {
  const Heads& values = sequences[0].value;
  StoredHeads q(queries, query, options.heads, options.head_size);
  StoredHeads k(keys, key, values.heads, options.head_size);
  StoredHeads v(keys, value, values.heads, values.size);
  StoredHeads out(queries, result, options.heads, values.size);
  std::vector<int64_t> starts;
  int64_t rows = 0;
  for (size_t b = 0; b < sequences.size(); ++b) {
    q.write(b, sequences[b].query);
    k.write(b, sequences[b].key);
    v.write(b, sequences[b].value);
    starts.push_back(sequences[b].start);
    rows += out.room(b);
  }
  constexpr float kUnwritten = 12345;
  std::ranges::fill(out.floats, kUnwritten);
  std::vector<float> sums(rows * options.heads, kUnwritten);

  options.precision = level;
  options.backend = backend;
  Attention attention(options, group);
  attention.run({sequences.size(), queries.view(), keys.view(), q.view<const float>(),
                 k.view<const float>(), v.view<const float>(), out.view<float>(), bias.view(),
                 mask.view(), sums, starts});
  for (size_t b = 0; b < sequences.size(); ++b) {
    if (b == 0 || arithmetic != "int8") arithmetic = attention.chosen(b).arithmetic;
  }

  EXPECT_EQ(std::ranges::count(out.floats, kUnwritten), rows * options.heads * result.gap);
  Outcome all;
  for (size_t b = 0; b < sequences.size(); ++b) {
    const int64_t length = queries.lengths[b];
    append(all.result, out.read(b, 0, length));
    const Heads padding = out.read(b, length, out.room(b) - length);
    EXPECT_EQ(std::ranges::count(padding.values, 0), std::ssize(padding.values));
    Heads own{length, options.heads, 1};
    for (int64_t head = 0; head < options.heads; ++head) {
      const int64_t first = result.layout == Layout::thd
                                ? head * rows + first_token(queries, b)
                                : (static_cast<int64_t>(b) * options.heads + head) * queries.padded;
      for (int64_t row = 0; row < length; ++row) *own.at(row, head) = sums[first + row];
      EXPECT_EQ(
          std::count(sums.begin() + first + length, sums.begin() + first + out.room(b), -INFINITY),
          padding.positions);
    }
    append(all.log_sum_exp, own);
  }
  return all;
}

}  // namespace attention_tests
