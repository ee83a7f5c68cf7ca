// The parsed contents of tokenizer.json.
#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer/setting.h"
#include "text/tokenizer/vocabulary.h"

namespace ingot {

// The model's two large tables are kept flat, and appear empty in `root`.
struct TokenizerFile {
  Setting root;
  StringList tokens;
  std::vector<int32_t> ids;
  std::vector<double> scores;  // If the vocabulary is a list.
  StringList merges;           // Left, right, left, right...
};

TokenizerFile parse_tokenizer_file(std::string_view json);

}  // namespace ingot
