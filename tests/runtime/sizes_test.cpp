// Dim, Facts and View against brute force.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "runtime/error.h"
#include "runtime/view.h"

namespace ingot {
namespace {

using Sizes = std::vector<int64_t>;

class Random {
 public:
  explicit Random(int seed) : engine_(seed) {}
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  Sizes bindings(int64_t least) {
    return {between(least, 5), between(least, 5), between(least, 5)};
  }
  Dim size() {
    const Dim symbol = Dim::symbol(static_cast<int>(between(0, 2)));
    const int64_t kind = between(0, 5);
    return kind < 3 ? Dim(between(1, 4)) : kind < 5 ? symbol : symbol + Dim::symbol(0);
  }
  // An expression, and its value worked out in plain integers.
  std::pair<Dim, int64_t> expression(const Sizes& bindings, int depth) {
    if (depth == 0) {
      const int64_t pick = between(-4, 2);
      if (pick < 0) return {pick + 1, pick + 1};
      return {Dim::symbol(static_cast<int>(pick)), bindings[pick]};
    }
    const auto [a, x] = expression(bindings, depth - 1);
    const auto [b, y] = expression(bindings, depth - 1);
    const int64_t kind = between(0, 2);
    if (kind == 0) return {a * b, x * y};
    return kind == 1 ? std::pair(a + b, x + y) : std::pair(a - b, x - y);
  }
  // A transposition, slice, reversal, broadcast or reshaping of a dense tensor.
  View movement(Shape shape) {
    const auto axis = static_cast<size_t>(between(0, std::ssize(shape) - 1));
    Shape strides = dense_strides(shape);
    View view = View::dense(shape);
    switch (between(0, 5)) {
      case 0:
        std::ranges::shuffle(view.axes, engine_);
        return view;
      case 1:
        if (shape[axis] == 1) return view;
        shape[axis] = shape[axis] - 1;
        return View::strided(shape, strides, strides[axis] * between(0, 1));
      case 2:
        strides[axis] = -strides[axis];
        return View::strided(shape, strides, -strides[axis] * (shape[axis] - 1));
      case 3:
        view.axes.insert(view.axes.begin() + static_cast<ptrdiff_t>(axis), {{2, 0}});
        return view;
      case 4:
        std::ranges::shuffle(shape, engine_);
        return View::dense(shape);
      default:
        if (shape.size() == 1) return view;
        shape[0] = shape[0] * shape.back();
        shape.pop_back();
        return View::dense(shape);
    }
  }

 private:
  std::mt19937 engine_;
};

Sizes positions(const View& view, const Sizes& bindings) {
  Sizes all;
  view.for_each_position(bindings, [&](int64_t, int64_t position) { all.push_back(position); });
  return all;
}

TEST(Dim, AgreesWithIntegers) {
  for (int seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    const Sizes bindings = random.bindings(0);
    const auto [a, x] = random.expression(bindings, 3);
    const auto [b, y] = random.expression(bindings, 2);
    ASSERT_EQ(a.evaluate(bindings), x);
    ASSERT_EQ((a + b) * (a - b), a * a - b * b);
    const auto [quotient, remainder] = a.divide(b);
    ASSERT_EQ(quotient * b + remainder, a);
    if (b != 0) {
      ASSERT_EQ((a * b).divide_exactly(b), a);
    }
    ASSERT_EQ(a.substitute(1, b).evaluate(bindings),
              a.evaluate(Sizes{bindings[0], y, bindings[2]}));
  }
}

TEST(Dim, OverflowIsAnError) {
  EXPECT_THROW(Dim(INT64_MAX) + 1, Error);
  EXPECT_THROW((Dim::symbol(0) * (int64_t{1} << 62)).evaluate(Sizes{4}), Error);
}

TEST(Facts, AnswersHoldWhereverTheGuardsDo) {
  for (int seed = 0; seed < 500; ++seed) {
    Random random(seed);
    const Sizes example = random.bindings(0);
    Facts facts;
    for (const int64_t size : example) facts.add_symbol("n", size);
    std::vector<std::pair<Dim, bool>> answers;
    for (int question = 0; question < 4; ++question) {
      const Dim dim = random.expression(example, 2).first;
      answers.emplace_back(dim, facts.at_least(dim, 0));
    }
    ASSERT_TRUE(facts.hold(example));
    for (int trial = 0; trial < 50; ++trial) {
      const Sizes other = random.bindings(0);
      if (!facts.hold(other)) continue;
      for (const auto& [dim, answer] : answers) ASSERT_EQ(dim.evaluate(other) >= 0, answer);
    }
  }
}

TEST(Facts, AnEqualityDefinesTheSymbolThatIsASum) {
  Facts facts;
  const Dim total = facts.add_symbol("total", 8);
  const Dim past = facts.add_symbol("past", 5);
  const Dim fresh = facts.add_symbol("fresh", 3);
  EXPECT_THROW(facts.equal(total, past + fresh), Respecialise);
  facts.restart();
  EXPECT_EQ(facts.resolve(total), past + fresh);
  EXPECT_TRUE(facts.hold(Sizes{1, 0, 1}));
  EXPECT_FALSE(facts.hold(Sizes{2, 0, 1}));
}

TEST(View, ComposesAsTwoCopiesWould) {
  int composed = 0;
  int tried = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    Random random(seed);
    View inner = View::dense({random.size(), random.size(), random.size()});
    for (int step = 0; step < 4; ++step, ++tried, ++composed) {
      const View outer = random.movement(inner.shape());
      const auto both = compose(outer, inner, Facts());
      if (!both) {
        ++tried;
        break;
      }
      ASSERT_EQ(both->shape(), outer.shape());
      const Sizes bindings = random.bindings(4);
      const Sizes first = positions(inner, bindings);
      Sizes expected = positions(outer, bindings);
      for (int64_t& position : expected) position = first.at(position);
      ASSERT_EQ(positions(*both, bindings), expected)
          << outer.to_string() << " of " << inner.to_string();
      inner = *both;
    }
  }
  EXPECT_GT(composed, tried * 3 / 4);
}

}  // namespace
}  // namespace ingot
