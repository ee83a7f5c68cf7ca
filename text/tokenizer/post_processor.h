// Puts the tokens of one or two texts into the form that a model expects.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer/setting.h"
#include "text/tokenizer/tokenizer.h"

namespace ingot {

class PostProcessor {
 public:
  explicit PostProcessor(const Setting* section = nullptr);

  // How many tokens the texts may have together. Fails if the special tokens alone are too many.
  size_t room(size_t text_count, const EncodeOptions& options) const;
  // Truncates one or two texts' ids and offsets, and joins them with the special tokens.
  Encoding assemble(std::span<const Encoding> texts, const EncodeOptions& options) const;

  bool trims_offsets() const { return !trims_.empty(); }
  // The token's span in `original`, without the spaces at the token's ends.
  TextSpan trim(TextSpan span, std::string_view token, bool is_first,
                std::string_view original) const;

 private:
  struct Piece {
    int text;  // 0 or 1, or kSpecial for the token `id`.
    int32_t id, type_id;
  };
  using Template = std::vector<Piece>;
  struct Trim {
    bool keeps_prefix_space;
  };
  static constexpr int kSpecial = -1;

  static Template read_template(const Setting& component, std::string_view key, int text_count);
  void add(const Setting& component);

  Template single_{{0, 0, 0}}, pair_{{0, 0, 0}, {1, 0, 1}};
  bool has_template_ = false;
  std::vector<Trim> trims_;
};

}  // namespace ingot
