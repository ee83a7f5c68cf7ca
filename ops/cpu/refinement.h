// Multiplies a few rows of an i8 layer more finely, by adding back what rounding left out.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "ops/cpu/packed_weights.h"

namespace ingot::cpu {

// With codes a and w, and their remainders a' and w', a refined sum is a.w + a'.w + a.w'. That
// takes three times as long, and leaves 1 / kRemainderScale of the error. Refined::activations
// leaves out the last term.
class Refinement {
 public:
  using Pack = std::function<std::shared_ptr<const PackedWeights>()>;

  Refinement(const PackedWeights& codes, Pack pack_remainders);

  // Packs the weights' remainders, the first time. Comes before any row is marked Refined::both.
  void prepare() const;

  // Marks the rows that are too large for their codes, and encodes all marked rows' remainders.
  void encode(const Rows& rows, const EncodedRows& to, float* scratch) const;

  // Takes a block with some marked rows through one panel. `scratch` holds a strip of sums.
  class Pass {
   public:
    Pass(const Refinement& refinement, const EncodedRows& block, int64_t rows, int64_t panel,
         Word* scratch);
    // Corrects the sums of the block's next strip.
    void correct_next(int64_t rows, Word* sums);

   private:
    const PackedWeights& codes_;
    const PackedWeights* remainders_ = nullptr;
    EncodedRows strip_;
    int64_t panel_;
    Word* scratch_;
    // In the next panel's remainders, of which each row fetches its share.
    const std::byte* upcoming_ = nullptr;
    int64_t upcoming_step_ = 0;
  };

 private:
  const PackedWeights& codes_;
  Pack pack_remainders_;
  mutable std::mutex packing_;
  mutable std::atomic<bool> prepared_ = false;
  mutable std::shared_ptr<const PackedWeights> remainders_;
};

}  // namespace ingot::cpu
