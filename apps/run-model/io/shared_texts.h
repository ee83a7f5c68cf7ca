// TEXTS for all the ranks of a group. Only rank 0 reads them, since only it has standard input.
#pragma once

#include "io/text_source.h"

namespace run_model {

// With no group, it is a TextSource.
class SharedTexts {
 public:
  SharedTexts(const TextArguments& arguments, size_t batch_size, ingot::Group group);

  // On every rank at once. The other ranks get only `texts` and `first`.
  const TextBatch* next();
  size_t total() const { return source_ ? source_->total() : 0; }

 private:
  ingot::Group group_;
  std::optional<TextSource> source_;
  TextBatch received_;
};

}  // namespace run_model
