// Takes each run of marked rows through two more products.
#include "ops/cpu/refinement.h"

#include <algorithm>
#include <utility>

namespace ingot::cpu {
namespace {

// A run's rows have the same mark.
template <class Visit>
void for_each_marked_run(const Refined* marks, int64_t count, const Visit& visit) {
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && marks[end] == marks[begin]) ++end;
    if (marks[begin] != Refined::none) visit(Interval{begin, end});
  }
}

}  // namespace

Refinement::Refinement(const PackedWeights& codes, Pack pack_remainders)
    : codes_(codes), pack_remainders_(std::move(pack_remainders)) {
  if (codes.refined_above.both < INFINITY) prepare();
}

void Refinement::prepare() const {
  if (prepared_.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(packing_);
  if (!remainders_) remainders_ = pack_remainders_();
  prepared_.store(true, std::memory_order_release);
}

void Refinement::encode(const Rows& rows, const EncodedRows& to, float* scratch) const {
  for (int64_t row = 0; row < rows.count; ++row) {
    if (to.scales[row] > codes_.refined_above.both) to.refined[row] = Refined::both;
    if (to.scales[row] > codes_.refined_above.activations)
      to.refined[row] = std::max(to.refined[row], Refined::activations);
  }
  Rotation rotation = codes_.balance.of_activations();
  rotation.remainders = true;
  for_each_marked_run(to.refined, rows.count, [&](Interval run) {
    EncodedRows own = to.from(run.begin);
    own.words = own.remainders;
    routines().encode_i8(rotation, {rows[run.begin], run.size(), rows.width, rows.stride}, own,
                         scratch);
  });
}

Refinement::Pass::Pass(const Refinement& refinement, const EncodedRows& block, int64_t rows,
                       int64_t panel, Word* scratch)
    : codes_(refinement.codes_), strip_(block), panel_(panel), scratch_(scratch) {
  const int64_t readers = std::count(block.refined, block.refined + rows, Refined::both);
  if (readers == 0) return;
  remainders_ = refinement.remainders_.get();
  upcoming_ = reinterpret_cast<const std::byte*>(remainders_->panel(panel + 1));
  upcoming_step_ = divide_up(codes_.panels.columns * sizeof(Word), 2 * readers);
}

void Refinement::Pass::correct_next(int64_t rows, Word* sums) {
  const int64_t columns = codes_.panels.columns;
  for_each_marked_run(strip_.refined, rows, [&](Interval run) {
    const bool both = strip_.refined[run.begin] == Refined::both;
    const int64_t step = both ? upcoming_step_ * run.size() : 0;
    const auto add_products = [&](const Word* a, const PackedWeights& b, bool accumulate) {
      routines().multiply[static_cast<size_t>(Arithmetic::i8)](
          {.rows = run.size(),
           .depth = b.words,
           .a = a,
           .a_stride = strip_.stride,
           .b = b.panel(panel_),
           .sums = scratch_,
           .accumulate = accumulate,
           .upcoming = std::exchange(upcoming_, upcoming_ + step * b.words),
           .upcoming_step = step,
           .run_terms = b.words});
    };
    const EncodedRows own = strip_.from(run.begin);
    add_products(own.remainders, codes_, false);
    if (both) add_products(own.words, *remainders_, true);
    routines().add_remainders(scratch_, &codes_.offsets[panel_ * columns],
                              both ? &remainders_->offsets[panel_ * columns] : nullptr, run.size(),
                              sums + run.begin * columns);
  });
  strip_ = strip_.from(rows);
}

}  // namespace ingot::cpu
