// Groups whose ranks are threads of this process.
#pragma once

#include <functional>

#include "ingot/cpp/group.h"

namespace attention_tests {

// Calls `work` on a thread for each rank. An exception fails the test. With `fails_at`, the
// transport fails in that pass of the last rank's, counted from 1.
void on_each_rank(int ranks, const std::function<void(const ingot::Group&)>& work,
                  int fails_at = 0);

// The positions of a sequence that the rank takes, in order.
std::vector<int64_t> own_positions(const ingot::Group& group, int64_t length);

// The rows at some positions, of values that have `width` for each.
template <class T>
std::vector<T> rows_at(const std::vector<int64_t>& positions, const T* values, int64_t width) {
  std::vector<T> rows;
  for (const int64_t at : positions) {
    rows.insert(rows.end(), values + at * width, values + (at + 1) * width);
  }
  return rows;
}

}  // namespace attention_tests
