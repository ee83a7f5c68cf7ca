// Weight matrices in the form that the products read, shared by a model's programs.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "ops/cpu/arithmetic.h"
#include "runtime/os/page_buffer.h"

namespace ingot::cpu {

// Which of a matrix's columns each panel holds. A gated layer's panel has the columns to activate
// in its first half, and their multipliers in its second.
struct Panels {
  Panels(int64_t matrix_columns, bool is_gated);

  // The panel's columns in the layer's result.
  Interval results(int64_t panel) const {
    return {panel * results_each, std::min(width, (panel + 1) * results_each)};
  }
  // Calls `visit` with each run of the matrix's columns, and its place among all panels' columns.
  template <class Visit>
  void for_each_run(int64_t panel, const Visit& visit) const {
    const Interval own = results(panel);
    visit(own, panel * columns);
    if (gated) visit(Interval{width + own.begin, width + own.end}, panel * columns + results_each);
  }

  bool gated;
  int64_t width;    // of the result
  int64_t columns;  // of a panel
  int64_t results_each, count;
};

struct PackedWeights {
  Arithmetic arithmetic;
  Panels panels;
  int64_t depth, words;       // of one column
  const Word* data;           // [panels][words][panels.columns]
  std::vector<float> scales;  // of each panel's columns

  const Word* panel(int64_t index) const { return data + index * words * panels.columns; }
};

class WeightStore {
 public:
  explicit WeightStore(int threads) : threads_(threads) {}

  // Packs a linear layer's weights, the first time that they are asked for.
  const PackedWeights& get(Value layer, Precision precision);

 private:
  int threads_;
  PagePool pool_;
  std::map<std::tuple<uint64_t, bool, Precision>, PackedWeights> packed_;
};

}  // namespace ingot::cpu
