// Cases for Attention's layouts, masks and cache, and for whole transformer layers.
#include <algorithm>
#include <array>
#include <limits>

#include "ops/attention.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "runtime/error.h"
#include "runtime/reference.h"
#include "tests/backend_cases/harness.h"

namespace ingot::cases {
namespace {

struct Heads {
  int64_t heads = 2, kv_heads = 2, head_size = 16, value_size = 16;
  int64_t packed_width() const { return (heads + kv_heads) * head_size + kv_heads * value_size; }
};

Attention attention_of(const Heads& h, const Dim& batch, const Dim& queries, const Dim& keys) {
  return {batch,        queries,    keys,
          h.heads,      h.kv_heads, h.head_size,
          h.value_size, {},         {},
          {},           {},         {},
          {},           {},         {.scale = 1 / std::sqrt(static_cast<float>(h.head_size))}};
}

// Q, K and V side by side in one [1, s, width] tensor.
Attention packed_attention(const Sketch& g, const Heads& h) {
  Attention op = attention_of(h, 1, g.s, g.s);
  const int64_t width = h.packed_width();
  op.query = {0, 0, h.head_size, width, 1};
  op.key = {h.heads * h.head_size, 0, h.head_size, width, 1};
  op.value = {(h.heads + h.kv_heads) * h.head_size, 0, h.value_size, width, 1};
  return op;
}

void make_causal(const Sketch& g, Attention& op, bool cached, int layer) {
  op.band_high = cached ? g.t : 0;
  if (!cached) return;
  op.keys = g.s + g.t;
  op.cache_layer = layer;
}

// A batch of two in separate [batch, heads, positions, size] tensors: s queries and s + t keys.
struct Separate {
  explicit Separate(Sketch& g, const Heads& h = {}) : op(attention_of(h, 2, g.s, g.s + g.t)) {
    const auto operand = [&](int64_t heads, const Dim& rows, int64_t size) {
      inputs.push_back(g.input({2, heads, rows, size}, DType::f32, {-2, 2}));
      return Attention::Strides{0, rows * heads * size, rows * size, size, 1};
    };
    op.query = operand(h.heads, op.queries, h.head_size);
    op.key = operand(h.kv_heads, op.keys, h.head_size);
    op.value = operand(h.kv_heads, op.keys, h.value_size);
  }
  Values with(const Values& more) const {
    Values all = inputs;
    all.insert(all.end(), more.begin(), more.end());
    return all;
  }

  Attention op;
  Values inputs;
};

void layouts(Sketch& g) {
  for (const Heads& h : {Heads{3, 3, 64, 64}, {6, 2, 32, 32}, {5, 1, 7, 45}, {1, 1, 130, 1}}) {
    const Value qkv = g.input({1, g.s, h.packed_width()}, DType::f32, {-2, 2});
    g.output(packed_attention(g, h), {qkv, qkv, qkv});
    const Separate separate(g, h);
    g.output(separate.op, separate.inputs);
  }
}

void cross(Sketch& g) {
  Separate a(g);
  a.op.keys = g.t;  // perhaps none
  g.output(a.op, a.inputs);
}

void bands(Sketch& g) {
  using Limit = std::optional<Dim>;
  const Separate a(g, {4, 2, 8, 8});
  // Causal from either corner, windows, and bands that leave some rows, or all, without keys.
  const std::array<std::pair<Limit, Limit>, 6> limits{
      {{{}, 0}, {{}, g.t}, {g.t - 20, g.t}, {-3, 70}, {{}, -4}, {2, 1}}};
  for (const auto& [low, high] : limits) {
    Attention op = a.op;
    op.band_low = low;
    op.band_high = high;
    op.rule.zero_empty_rows = low.has_value();
    g.output(op, a.inputs);
  }
}

void rows_that_need_outside_keys(Sketch& g) {
  const Separate a(g);
  for (const float outside : {-1e4F, std::numeric_limits<float>::lowest()}) {
    for (const bool replaces : {false, true}) {
      Attention op = a.op;
      op.band_high = -4;
      op.rule.outside = outside;
      op.rule.outside_replaces = replaces;
      // Beside -10000, f32 keeps three decimals of a score, so small scores must round alike.
      if (!replaces) op.rule.scale = 1e-7F;
      g.output(op, a.inputs);
    }
  }
}

void biases(Sketch& g) {
  const Separate a(g, {4, 2, 8, 8});
  const Dim keys = a.op.keys;
  const Value bias = g.input({2, 4, g.s, keys}, DType::f32, {-3, 3});
  const std::array<Attention::Strides, 4> layouts{{{0, g.s * keys * 4, g.s * keys, keys, 1},
                                                   {0, keys, 0, 0, 1},
                                                   {0, 0, g.s * keys, 1, g.s},
                                                   {0, 0, g.s, 1, 0}}};
  for (const Attention::Strides& strides : layouts) {
    Attention op = a.op;
    op.bias = strides;
    g.output(op, a.with({bias}));
    op.band_high = g.t;
    op.rule.softcap = 1.5F;
    g.output(op, a.with({bias}));
  }
}

// Masks are runs of keys, so that whole blocks are hidden: on the left, the right, inside, or all.
void padding(const Subject& subject, float hidden, bool gated) {
  Sketch g;
  Separate a(g);
  const Value bias = g.input({2, a.op.keys});
  const Value gate = g.input({2, a.op.keys});
  a.op.bias = {0, a.op.keys, 0, 0, 1};
  if (gated) a.op.gate = a.op.bias;
  const Values inputs = gated ? a.with({bias, gate}) : a.with({bias});
  g.output(a.op, inputs);
  a.op.rule.zero_empty_rows = true;
  a.op.band_high = g.t;
  a.op.rule.outside = hidden;
  g.output(a.op, inputs);

  constexpr int64_t kKeys = 600;
  std::vector<Sample> samples;
  for (const auto [first, end] :
       {std::array<int64_t, 2>{0, 130}, {100, kKeys}, {60, 530}, {0, 590}, {0, kKeys}}) {
    const Sample sample = g.sample({20, kKeys - 20});
    for (int64_t i = 0; i < 2 * kKeys; ++i) {
      const bool masked = i >= first && i < end;
      sample.inputs[3].set<double>(i, masked ? hidden : 0);
      sample.inputs[4].set<double>(i, masked ? 0 : 1);
    }
    samples.push_back(sample);
  }
  check_samples(subject, g.graph, {samples});
}

void long_sequences(const Subject& subject) {
  Sketch g;
  const Heads h{1, 1, 8, 8};
  const Value qkv = g.input({1, g.s, h.packed_width()}, DType::f32, {-3, 3});
  Attention op = packed_attention(g, h);
  g.output(op, {qkv, qkv, qkv});
  op.band_low = -531;
  op.band_high = 0;
  g.output(op, {qkv, qkv, qkv});
  op.bias = {0, 0, 0, 0, 1};
  g.output(op, {qkv, qkv, qkv, g.input({g.s})});
  check_samples(subject, g.graph, {g.samples({{1100, 0}})});
}

// Feeds two sequences through a cache in uneven steps, and compares with one pass over each.
// The second round reuses the first one's pages.
void check_cache(const Subject& subject, const std::function<void(Sketch&, bool cached)>& build) {
  Sketch whole;
  Sketch stepped;
  build(whole, false);
  build(stepped, true);
  const auto backend = subject.make_backend();
  const Compiled compiled(*backend, stepped.graph);
  using Steps = std::vector<std::array<int64_t, 2>>;
  const std::array<std::vector<int32_t>, 2> pages{{{4, 0, 7, 2, 9, 11, 5, 10, 12}, {3, 1, 6}}};
  for (const Steps& steps : {Steps{{63, 1}, {1, 1}, {1, 0}, {445, 130}, {1, 1}, {3, 1}, {1, 7}},
                             Steps{{1, 2}, {1, 1}, {5, 64}, {1, 1}}}) {
    std::array<Tensor, 2> inputs;
    std::array<Tensor, 2> expected;
    for (size_t i = 0; i < 2; ++i) {
      int64_t total = 0;
      for (const auto& step : steps) total += step[i];
      const Sample sample = whole.sample({total, 0});
      inputs[i] = sample.inputs[0];
      expected[i] = evaluate_reference(whole.graph, sample.inputs, sample.sizes)[0];
    }
    std::array<int64_t, 2> past{};
    for (const auto& step : steps) {
      std::vector<Sample> samples;
      for (size_t i = 0; i < 2; ++i) {
        const int64_t used = (past[i] + step[i] + kPageTokens - 1) / kPageTokens;
        samples.push_back({{step[i], past[i]},
                           {rows_of(inputs[i], past[i], step[i])},
                           {pages[i].begin(), pages[i].begin() + used}});
      }
      const auto results = compiled.run(samples);
      for (size_t i = 0; i < 2; ++i) {
        in_context([&] { return std::format("sequence {} after {} positions", i, past[i]); },
                   [&] {
                     require_close(results[i][0], rows_of(expected[i], past[i], step[i]),
                                   subject.tolerance);
                   });
        past[i] += step[i];
      }
    }
  }
}

Case cache_case(std::string name, const Heads& h, std::optional<int64_t> window) {
  const auto build = [=](Sketch& g, bool cached) {
    const Value qkv = g.input({1, g.s, h.packed_width()}, DType::f32, {-2, 2});
    Attention op = packed_attention(g, h);
    make_causal(g, op, cached, 0);
    if (window) op.band_low = *op.band_high - *window;
    g.output(op, {qkv, qkv, qkv});
  };
  return {std::move(name), [=](const Subject& subject) { check_cache(subject, build); }};
}

}  // namespace

void build_layers(Sketch& g, const Layers& layers) {
  constexpr int64_t kWidth = 96;
  constexpr int64_t kInner = 200;
  const Heads h{3, layers.gated ? 1 : 3, 32, 32};
  const auto linear = [&](Value x, int64_t columns, MatMul op, Value residual = nullptr) {
    Values inputs{x, g.weights(x->shape.back().constant_term(), columns),
                  g.constant({columns}, {-0.2, 0.2})};
    op.has_bias = true;
    op.has_residual = residual != nullptr;
    if (residual) inputs.push_back(residual);
    return g.add(op, inputs);
  };
  const auto normalise = [&](Value x) {
    return g.add(LayerNorm{.has_gamma = true, .has_beta = true},
                 {x, g.constant({kWidth}, {0.5, 1.5}), g.constant({kWidth})});
  };
  Value x = g.input({1, g.s, kWidth});
  for (int layer = 0; layer < layers.count; ++layer) {
    const Value qkv = linear(x, h.packed_width(), {});
    Attention op = packed_attention(g, h);
    if (layers.causal) make_causal(g, op, layers.cached, layer);
    x = normalise(linear(g.reshape(g.add(op, {qkv, qkv, qkv}), x->shape), kWidth, {}, x));
    const Value inner = layers.gated
                            ? linear(x, 2 * kInner, {.activation = Activation::silu, .gated = true})
                            : linear(x, kInner, {.activation = Activation::gelu_erf});
    x = normalise(linear(inner, kWidth, {}, x));
  }
  g.graph.outputs = {x};
}

void add_attention_cases(std::vector<Case>& cases) {
  const auto padding_case = [](const char* name, float hidden, bool gated) {
    return Case{name, [=](const Subject& subject) { padding(subject, hidden, gated); }};
  };
  const auto decoder = [](Sketch& g, bool cached) {
    build_layers(g, {.causal = true, .cached = cached, .gated = true});
  };
  cases.insert(
      cases.end(),
      {graph_case("attention_layouts", layouts),
       graph_case("attention_cross", cross),
       graph_case("attention_bands", bands, 150),
       graph_case("attention_outside_keys", rows_that_need_outside_keys),
       graph_case("attention_biases", biases),
       padding_case("attention_padding_lowest", std::numeric_limits<float>::lowest(), false),
       padding_case("attention_padding_infinite", -INFINITY, false),
       padding_case("attention_padding_gated", -1e4F, true),
       {"attention_long", long_sequences},
       cache_case("cache_plain", {1, 1, 64, 64}, {}),
       cache_case("cache_grouped_window", {6, 2, 9, 5}, 100),
       graph_case("encoder_layers", [](Sketch& g) { build_layers(g, {}); }),
       {"decoder_layers", [=](const Subject& subject) { check_cache(subject, decoder); }}});
}

}  // namespace ingot::cases
