// Cases for every operator but MatMul and Attention, and for outputs that no kernel writes.
#include "ops/along_axis.h"
#include "ops/elementwise.h"
#include "ops/generators.h"
#include "ops/indexing.h"
#include "ops/layer_norm.h"
#include "ops/movement.h"
#include "ops/rotary.h"
#include "runtime/error.h"
#include "tests/backend_cases/harness.h"

namespace ingot::cases {
namespace {

void elementwise(Sketch& g, DType type) {
  const Uniform range = is_float(type) ? Uniform{-3, 3} : Uniform{-9, 9};
  const Value x = g.input({2, g.s, 37}, type, range);
  const Value column = g.input({g.s, 1}, type, range);
  const Value row = g.constant({37}, {1, 3}, type);
  for (int number = 1; number < static_cast<int>(Function::where); ++number) {
    const auto function = static_cast<Function>(number);
    const bool on_floats =
        (function >= Function::sqrt && function <= Function::round) || function == Function::power;
    if (on_floats && !is_float(type)) continue;
    if (arity(function) == 1) {
      g.output(Elementwise{function}, {x});
    } else {
      g.output(Elementwise{function}, {x, row});
      g.output(Elementwise{function}, {column, x});
    }
  }
  g.output(Elementwise{Function::where}, {g.input({g.t, 1, 1, 37}, DType::boolean), x, column});
  for (const DType to : {DType::f32, DType::f16, DType::i32, DType::i64, DType::boolean}) {
    g.output(Elementwise{Function::cast, to}, {x});
  }
}

void activations(Sketch& g) {
  for (const double limit : {0.1, 4.0, 200.0}) {
    const Value x = g.input({g.s, 131}, DType::f32, {-limit, limit});
    for (const Activation activation :
         {Activation::gelu_erf, Activation::gelu_tanh, Activation::silu, Activation::relu}) {
      g.output(Gelu{activation}, {x});
    }
  }
  g.output(Gelu{}, {g.input({g.s, 3}, DType::f64)});
}

void rotations(Sketch& g) {
  for (const int64_t width : {2, 38, 64}) {
    const Value packed = g.input({g.s, 5, width});
    const Value heads = g.view(packed, {1, 3, g.s, width}, {0, width, 5 * width, 1}, width);
    const Value table = g.input({g.s, width});
    g.output(Rotary{}, {heads, table, g.input({1, 1, g.s, width})});
    g.output(Rotary{}, {table, g.constant({width}), table});
    g.output(Rotary{.interleaved = true}, {heads, table, g.constant({width})});
  }
}

void layer_norms(Sketch& g) {
  for (const int64_t width : {1, 7, 100, 384}) {
    const Value x = g.input({1, g.s, width});
    const Value gamma = g.unaligned_constant({width});
    g.output(LayerNorm{}, {x});
    g.output(LayerNorm{.has_gamma = true, .has_beta = true}, {x, gamma, g.constant({width})});
    g.output(LayerNorm{.centred = false, .has_gamma = true}, {x, gamma});
    g.output(LayerNorm{.has_beta = true}, {x, g.input({width})});
  }
  g.output(LayerNorm{}, {g.input({g.t, g.s})});
  g.output(LayerNorm{}, {g.input({g.s, 9}, DType::f16)});
}

void layer_norm_statistics(Sketch& g) {
  g.output(LayerNorm{}, {g.input({g.s, 77}, DType::f32, {40000, 40003})});
  const Value repeated = g.view(g.input({g.s}, DType::f32, {1e4, 1e5}), {g.s, 77}, {1, 0});
  g.output(LayerNorm{.epsilon = 1e-12F, .has_beta = true}, {repeated, g.constant({77})});
}

void reductions(Sketch& g, DType type) {
  const Value x = g.input({3, g.s, 41}, type, is_float(type) ? Uniform{0.5, 1.5} : Uniform{-3, 3});
  for (int axis = 0; axis < 3; ++axis) {
    for (int number = 0; number <= static_cast<int>(Reduction::arg_max); ++number) {
      g.output(Reduce{static_cast<Reduction>(number), axis}, {x});
    }
    g.output(Scan{axis, axis == 1, axis == 2}, {x});
  }
}

void long_reductions(Sketch& g) {
  const Value x = g.input({g.t, 5003}, DType::f32, {-9, -1});
  const Value ties = g.add(Elementwise{Function::floor}, {x});
  g.output(Reduce{Reduction::arg_max, 1}, {ties});
  g.output(Reduce{Reduction::arg_max, 1}, {x});
  g.output(Reduce{Reduction::mean, 1}, {x});
  g.output(Reduce{Reduction::sum, 0}, {x});
}

void softmaxes(Sketch& g) {
  const Value x = g.input({2, g.t, g.s}, DType::f32, {-30, 30});
  const Value hidden = g.constant({}, {-1e30, -1e30});
  const Value masked =
      g.add(Elementwise{Function::where}, {g.input({g.s}, DType::boolean), x, hidden});
  for (const bool logarithm : {false, true}) {
    g.output(Softmax{1, logarithm}, {x});
    g.output(Softmax{2, logarithm}, {x});
  }
  g.output(Softmax{2}, {masked});
}

void views(Sketch& g, DType type) {
  const Dim& s = g.s;
  const Value x = g.input({s, 6, 50}, type, {0, 100});
  g.graph.outputs = {
      g.view(x, {6, s, 50}, {50, 300, 1}),
      g.view(x, {50, s, 6}, {1, 300, 50}),
      g.view(x, {s, 6, 25}, {300, 50, 1}, 25),
      g.view(x, {s, 6, 17}, {300, 50, -3}, 49),
      g.view(x, {g.t, s, 4}, {0, 300, 0}),
      g.add(ViewOp{{0, {{{6, 50}, {s, 300}}, {{50, 1}}}}}, {x}),
      g.view(g.constant({600, 5}, {0, 100}, type), {1, s, 5}, {0, 5, 1}, g.t * 5),
  };
}

void concats(Sketch& g, DType type) {
  const Value past = g.input({2, 3, g.t, 50}, type, {0, 100});
  const Value fresh = g.input({2, 3, g.s, 50}, type, {0, 100});
  g.output(Concat{2}, {past, fresh, g.constant({2, 3, 1, 50}, {0, 100}, type)});
  g.output(Concat{0}, {fresh, fresh});
  g.output(Concat{3}, {fresh, g.input({2, 3, g.s, 1}, type, {0, 100})});
}

void gathers(Sketch& g) {
  const Value ids = g.input({1, g.s}, DType::i64, {-30, 29});
  const Value small = g.input({g.t, 1}, DType::i32, {0, 2});
  const Value data = g.input({2, 30, 3, 5});
  g.output(Gather{0}, {g.unaligned_constant({30, 301}), ids});
  g.output(Gather{1}, {data, ids});
  g.output(Gather{1}, {data, ids, small});
  g.output(Gather{3}, {data, small});
  g.output(Gather{0},
           {g.input({g.s + 1, 8}, DType::boolean), g.constant({}, {-1, -1}, DType::i64)});
}

void scatters(Sketch& g) {
  const Value data = g.input({2, 100, 3});
  const Value updates = g.input({2, g.s, 3});
  const Value distinct = g.add(Range{View::strided({g.s}, {1}, 4)}, {});
  g.output(Scatter{1}, {data, updates, distinct});
  g.output(Scatter{1, Scatter::Combine::add}, {data, updates, g.input({g.s}, DType::i64, {0, 9})});
}

void generators(Sketch& g) {
  g.output(Range{View::strided({1, g.s}, {0, 1}, g.t)}, {});
  g.output(Range{View::strided({g.s, g.t, 3}, {g.t, -2, 0}, 5), DType::i32}, {});
  g.output(ShapeOp{{g.s, g.s * g.t + 1, 4}, {3}}, {});
}

void odd_outputs(Sketch& g) {
  const Value x = g.input({g.s, 6});
  g.input({g.t});
  const Value y = g.add(Elementwise{Function::negate}, {x});
  const Value flat = g.reshape(y, {g.s * 6});
  const Value table = g.unaligned_constant({3, 2});
  g.graph.outputs = {
      x, flat, y, y, table, g.view(table, {2, 3}, {1, 2}), g.reshape(x, {g.s, 2, 3})};
  g.output(Elementwise{Function::multiply}, {flat, flat});
}

void bad_index(const Subject& subject) {
  Sketch g;
  g.graph.origin = "lookup";
  g.output(Gather{0}, {g.constant({30, 400}), g.input({g.s}, DType::i64, {0, 29})});
  const auto backend = subject.make_backend();
  const Compiled compiled(*backend, g.graph);
  const std::vector<Sample> samples = g.samples({{3, 0}, {90, 0}});
  const auto before = compiled.run(samples);
  const auto good = samples[1].inputs[0].get<int64_t>(80);
  samples[1].inputs[0].set<int64_t>(80, 30);
  std::string message = "no error";
  try {
    compiled.run(samples);
  } catch (const Error& error) {
    message = error.what();
  }
  if (message != "node \"lookup\" (Gather): index 30 is outside an axis of size 30") {
    fail("expected an error about the index, found: {}", message);
  }
  samples[1].inputs[0].set(80, good);
  require_close(compiled.run(samples)[1][0], before[1][0], 0);
}

}  // namespace

void add_operator_cases(std::vector<Case>& cases) {
  const auto add_typed = [&](const char* name, void (*build)(Sketch&, DType),
                             std::initializer_list<DType> types) {
    for (const DType type : types) {
      cases.push_back(graph_case(std::format("{}_{}", name, name_of(type)),
                                 [=](Sketch& g) { build(g, type); }));
    }
  };
  add_typed("elementwise", elementwise, {DType::f32, DType::f16, DType::i32, DType::i64});
  add_typed("reduce_and_scan", reductions, {DType::f32, DType::i64});
  add_typed("view", views, {DType::f32, DType::i64, DType::f16, DType::u8});
  add_typed("concat", concats, {DType::f32, DType::i64, DType::boolean});
  cases.insert(cases.end(), {graph_case("activations", activations),
                             graph_case("layer_norm", layer_norms),
                             graph_case("layer_norm_statistics", layer_norm_statistics),
                             graph_case("long_reductions", long_reductions),
                             graph_case("rotary", rotations),
                             graph_case("softmax", softmaxes),
                             graph_case("gather", gathers),
                             graph_case("scatter", scatters),
                             graph_case("range_and_shape", generators),
                             graph_case("outputs_without_kernels", odd_outputs),
                             {"bad_index", bad_index}});
}

}  // namespace ingot::cases
