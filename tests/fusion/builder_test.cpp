// Simplification never changes a value, and leaves no arithmetic on sizes.
#include "fusion/builder.h"

#include "fusion/known_values.h"
#include "ops/generators.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "tests/fusion/graphs.h"

namespace ingot {
namespace {

// Grows one random integer expression twice: through the Builder, and node by node as it is.
TEST(Builder, KeepsTheValueOfRandomIntegerExpressions) {
  constexpr std::array kFunctions{Function::add,  Function::subtract, Function::multiply,
                                  Function::less, Function::equal,    Function::less_or_equal,
                                  Function::max};
  for (int seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    Graph graph;
    Builder builder(graph);
    const Dim n = graph.facts.add_symbol("n", 4);
    const Dim p = graph.facts.add_symbol("p", 2);
    const Shape square{n, n};
    std::vector<std::pair<Value, Value>> values;
    for (const Value leaf :
         {graph.add_input("x", DType::i64, square), builder.coordinate(n, 0, 2),
          builder.range(p, n), builder.integer(p), builder.filled(DType::i64, 1, square),
          builder.scalar(DType::i64, 0), builder.scalar(DType::i64, -3)}) {
      const View wide = View::broadcast(leaf->shape, square);
      values.emplace_back(builder.view(leaf, wide), graph.add(ViewOp{wide}, {leaf}));
    }
    const auto add = [&](const auto& op, std::initializer_list<size_t> operands) {
      Values simple;
      Values plain;
      for (const size_t i : operands) {
        simple.push_back(values[i].first);
        plain.push_back(values[i].second);
      }
      values.emplace_back(builder.add(op, simple), graph.add(op, plain));
    };
    for (int step = 0; step < 5; ++step) {
      const size_t kind = random() % (kFunctions.size() + 2);
      const size_t a = random() % values.size();
      if (kind < kFunctions.size()) {
        add(Elementwise{kFunctions[kind]}, {a, random() % values.size()});
        add(Elementwise{Function::cast, DType::i64}, {values.size() - 1});
        values.erase(values.end() - 2);
      } else if (kind == kFunctions.size()) {
        add(ViewOp{View::strided(square, {1, n})}, {a});
      } else {
        add(Scan{static_cast<int>(random() % 2), random() % 2 == 0}, {a});
      }
    }
    for (const std::vector<int64_t>& sizes : {std::vector<int64_t>{4, 2}, {1, 0}, {6, 9}}) {
      if (!graph.facts.hold(sizes)) continue;
      graph.outputs = {values.back().second};
      const Tensor expected = run(graph, sizes);
      graph.outputs = {values.back().first};
      expect_close(run(graph, sizes), expected);
    }
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
}

TEST(Builder, SizesStaySymbolic) {
  Graph graph;
  Builder builder(graph);
  const Dim n = graph.facts.add_symbol("n", 6);
  const Value sizes = builder.integers({n, 12, n * 4}, {3});
  const Value last = builder.gather(sizes, builder.integer(-1), 0);
  const Value joined =
      builder.concat({builder.slice(sizes, 0, 0, 2),
                      builder.unsqueeze(builder.apply(Function::divide, last, 2), 0)},
                     0);
  EXPECT_EQ(builder.require_dims(joined), (Shape{n, 12, n * 2}));
  EXPECT_TRUE(graph.facts.guards().empty());
}

TEST(Builder, ATableReadAtConsecutiveRowsIsAViewWithALimit) {
  Graph graph;
  Builder builder(graph);
  const Dim past = graph.facts.add_symbol("past", 2);
  const Dim length = graph.facts.add_symbol("length", 3);
  const Value table = builder.constant(random_tensor(DType::f32, {20, 4}, 0));
  const Value rows = builder.gather(table, builder.range(past, length), 0);
  EXPECT_NE(rows->as<ViewOp>(), nullptr);
  EXPECT_TRUE(graph.facts.hold(std::vector<int64_t>{17, 3}));
  EXPECT_FALSE(graph.facts.hold(std::vector<int64_t>{17, 4}));
}

TEST(Builder, AShapeThatDependsOnAnInputAsksForIt) {
  Graph graph;
  Builder builder(graph);
  const Value shape = builder.apply(Function::add, graph.add_input("shape", DType::i64, {2}), 1);
  try {
    builder.require_dims(shape);
    FAIL();
  } catch (const Respecialise& request) {
    EXPECT_EQ(request.constant_inputs, std::vector<std::string>{"shape"});
  }
}

}  // namespace
}  // namespace ingot
