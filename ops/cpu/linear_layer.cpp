// Encodes a layer's rows, and takes them through a panel in strips.
#include "ops/cpu/linear_layer.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

int64_t encoded_words(const PackedWeights& weights) {
  const int64_t runs = divide_up(weights.words, weights.run);
  const bool has_run_terms =
      weights.arithmetic == Arithmetic::i16 || weights.balance.of_activations().in_runs;
  return runs * weights.run + (has_run_terms ? runs : 0);
}

// These arrive while the product runs. The processor cannot foresee such short, scattered runs.
// Inline, since GCC drops a call to a function that only prefetches.
[[gnu::always_inline]] inline void fetch_results(const Epilogue& epilogue) {
  for (int64_t row = 0; row < epilogue.rows; ++row) {
    const int64_t start = row * epilogue.stride;
    for (int64_t at = start; at < start + epilogue.columns; at += kLineWords) {
      __builtin_prefetch(epilogue.result + at, 1);
      if (epilogue.residual) __builtin_prefetch(epilogue.residual + at);
    }
  }
}

void move_down(Epilogue& epilogue) {
  epilogue.result += epilogue.rows * epilogue.stride;
  if (epilogue.residual) epilogue.residual += epilogue.rows * epilogue.stride;
  if (epilogue.arithmetic != Arithmetic::i8) return;
  epilogue.row_scales += epilogue.rows;
  epilogue.row_biases += epilogue.rows;
}

}  // namespace

LinearLayer::LinearLayer(const MatMul& op, std::shared_ptr<const PackedWeights> weights,
                         const Tensor* bias, Refinement::Pack pack_remainders, bool marks_rows)
    : op_(op),
      owned_weights_(std::move(weights)),
      weights_(*owned_weights_),
      // An odd number of cache lines, so that a strip's rows fall in different sets.
      encoded_stride_((divide_up(encoded_words(weights_), kLineWords) | 1) * kLineWords),
      scales_(weights_.scales),
      biases_(weights_.biases) {
  if (weights_.arithmetic == Arithmetic::i8 && (marks_rows || weights_.refined_above.any())) {
    refinement_.emplace(weights_, std::move(pack_remainders));
  }
  for (float& scale : scales_) scale *= op.scale;
  for (float& value : biases_) value *= op.scale;
  for (int64_t panel = 0; bias && panel < weights_.panels.count; ++panel) {
    weights_.panels.for_each_run(panel, [&](Interval run, int64_t place) {
      for (int64_t i = run.begin; i < run.end; ++i) biases_[place++] += bias->get<double>(i);
    });
  }
}

size_t LinearLayer::scratch_bytes(int64_t rows) const {
  return std::max((rows + kStripRows) * weights_.panels.columns,
                  2 * Rotation::padded(weights_.depth)) *
         sizeof(Word);
}

size_t LinearLayer::encoded_bytes(int64_t rows) const {
  return rows * ((refinement_ ? 2 : 1) * encoded_stride_ + 3) * sizeof(Word) + kCacheLine;
}

EncodedRows LinearLayer::encoded_in(std::byte* memory, int64_t rows) const {
  auto* words = reinterpret_cast<Word*>(memory);
  if (weights_.arithmetic != Arithmetic::i8) return {words, encoded_stride_};
  float* scales = words + rows * encoded_stride_;
  if (!refinement_) return {words, encoded_stride_, scales, scales + rows};
  // Last, since most of it is never touched.
  Word* remainders = scales + round_up(3 * rows, kLineWords);
  return {words,         encoded_stride_, scales,
          scales + rows, remainders,      reinterpret_cast<Refined*>(scales + 2 * rows)};
}

void LinearLayer::encode(const float* input, int64_t rows, const EncodedRows& to,
                         std::byte* scratch) const {
  const Rows given{input, rows, weights_.depth, weights_.depth};
  auto* const room = reinterpret_cast<float*>(scratch);
  if (weights_.arithmetic == Arithmetic::i16)
    return routines().encode_i16(given, weights_.run, to, room);
  routines().encode_i8(weights_.balance.of_activations(), given, to, room);
  if (refinement_) refinement_->encode(given, to, room);
  for (int64_t row = 0; row < rows; ++row) to.biases[row] *= op_.scale;
}

void LinearLayer::multiply(const Block& block, Interval panels) const {
  const Refined* const marks = block.input.refined;
  const bool refines = marks && std::count(marks, marks + block.rows, Refined::none) < block.rows;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel)
    multiply_panel(block, panel, refines);
}

// The panel is taken in slabs that fit the cache. While one is in use, the next is fetched.
void LinearLayer::multiply_panel(const Block& block, int64_t panel, bool refines) const {
  constexpr int64_t kSlabWords = 48 << 10;
  const int64_t run = weights_.run;
  const int64_t all_runs = divide_up(weights_.words, run);
  const int64_t columns = weights_.panels.columns;
  const int64_t slabs = divide_up(weights_.words * columns, kSlabWords);
  const int64_t strips = divide_up(block.rows, kStripRows);
  const int64_t fetch_step =
      std::min<int64_t>(divide_up(columns * sizeof(Word), strips),
                        (block.rows / strips < kStripRows ? 2 : 1) * kCacheLine);
  const Routines& routine = routines();
  const Multiply add_products = routine.multiply[static_cast<size_t>(weights_.arithmetic)];
  const int64_t shortest = block.rows / strips;
  const int64_t longer_strips = block.rows % strips;
  std::optional<Refinement::Pass> pass;
  if (refinement_ && refines) {
    pass.emplace(*refinement_, block.input, block.rows, panel,
                 reinterpret_cast<Word*>(block.scratch) + block.rows * columns);
  }
  fetch_column_terms(panel);
  // Both descriptions move down the strips, which are too short to pay for making them anew.
  Epilogue epilogue = epilogue_of(block, panel);
  for (int64_t slab = 0; slab < slabs; ++slab) {
    const Interval runs = share_of(all_runs, slab, slabs);
    const Interval depth{runs.begin * run, std::min(runs.end * run, weights_.words)};
    const Word* start = weights_.panel(panel) + depth.begin * columns;
    const bool finishes = slab == slabs - 1;
    Product product{.depth = depth.size(),
                    .a = block.input.words + depth.begin,
                    .a_stride = block.input.stride,
                    .b = start,
                    .sums = reinterpret_cast<Word*>(block.scratch),
                    .accumulate = slab > 0,
                    .upcoming = start + depth.size() * columns,
                    .upcoming_step = fetch_step,
                    .run_terms = all_runs * run + runs.begin - depth.begin,
                    .run = run,
                    .streams = strips == 1 && !pass};
    for (int64_t strip = 0; strip < strips; ++strip) {
      const int64_t rows = product.rows = epilogue.rows =
          shortest + (strip < longer_strips ? 1 : 0);
      if (finishes) fetch_results(epilogue);
      add_products(product);
      if (finishes) {
        if (pass) pass->correct_next(rows, product.sums);
        epilogue.sums = product.sums;
        routine.finish(epilogue);
        move_down(epilogue);
      }
      product.a += rows * product.a_stride;
      product.upcoming =
          static_cast<const std::byte*>(product.upcoming) + depth.size() * fetch_step;
      if (slabs > 1) product.sums += rows * columns;
    }
  }
}

void LinearLayer::fetch_column_terms(int64_t panel) const {
  const int64_t columns = weights_.panels.columns;
  for (int64_t at = panel * columns; at < (panel + 1) * columns; at += kLineWords) {
    __builtin_prefetch(&scales_[at]);
    __builtin_prefetch(&biases_[at]);
    __builtin_prefetch(&weights_.offsets[at]);
  }
}

Epilogue LinearLayer::epilogue_of(const Block& block, int64_t panel) const {
  const Interval results = weights_.panels.results(panel);
  const int64_t place = panel * weights_.panels.columns;
  return {.arithmetic = weights_.arithmetic,
          .activation = op_.activation,
          .gated = op_.gated,
          .columns = results.size(),
          .row_scales = block.input.scales,
          .row_biases = block.input.biases,
          .column_scales = &scales_[place],
          .biases = &biases_[place],
          .offsets = &weights_.offsets[place],
          .residual = block.residual ? block.residual + results.begin : nullptr,
          .result = block.result + results.begin,
          .stride = weights_.panels.width};
}

Tensor multiply_once(const Rows& rows, const WeightMatrix& matrix, const Encoding& encoding,
                     std::vector<float>* scales) {
  PagePool pool;
  const auto pack = [&](const Encoding& as) {
    return std::make_shared<const PackedWeights>(matrix, MatMul{}, as, pool, 1);
  };
  const LinearLayer layer({}, pack(encoding), nullptr,
                          [&] { return pack(Encoding::of_remainders(encoding.balance)); });
  const Tensor result = Tensor::zeros(DType::f32, {rows.count, matrix.columns()});
  AlignedFloats encoded(layer.encoded_bytes(rows.count) / sizeof(Word));
  AlignedFloats scratch(layer.scratch_bytes(rows.count) / sizeof(Word));
  const auto bytes = [](AlignedFloats& memory) {
    return reinterpret_cast<std::byte*>(memory.data());
  };
  const EncodedRows input = layer.encoded_in(bytes(encoded), rows.count);
  layer.encode(rows.data, rows.count, input, bytes(scratch));
  layer.multiply({rows.count, input, nullptr, result.as<float>(), bytes(scratch)},
                 {0, layer.weights().panels.count});
  if (scales && input.scales) scales->assign(input.scales, input.scales + rows.count);
  return result;
}

}  // namespace ingot::cpu
