// Turns text into token ids and back.
#pragma once

#include <filesystem>

#include "ingot/cpp/model.h"

namespace ingot {
inline namespace v1 {

struct EncodeOptions {
  bool add_special_tokens = true;
  bool offsets = false;
  size_t max_length = 0;  // 0 is no limit
};

struct Encoding {
  TokenIds ids, type_ids;
  std::vector<ingot_text_span> offsets;  // in bytes; empty unless asked for
  bool truncated;
};

// Copies share one tokenizer, and so may threads.
class Tokenizer {
 public:
  // `path` is a tokenizer.json, or a model's file, folder or Hugging Face name.
  explicit Tokenizer(const std::filesystem::path& path, const ModelOptions& options = {}) {
    handle_ = detail::with_options(options, [&](const ingot_model_options* raw) {
      return detail::create(ingot_tokenizer_free, ingot_tokenizer_load_with, path.c_str(), raw);
    });
  }

  // Takes the contents of a tokenizer.json.
  static Tokenizer from_memory(std::string_view json) {
    return Tokenizer(
        detail::create(ingot_tokenizer_free, ingot_tokenizer_load_memory, detail::view(json)));
  }

  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const {
    return encode_texts(text, nullptr, options);
  }
  Encoding encode_pair(std::string_view first, std::string_view second,
                       const EncodeOptions& options = {}) const {
    const ingot_text second_view = detail::view(second);
    return encode_texts(first, &second_view, options);
  }
  std::string decode(const TokenIds& ids, bool skip_special_tokens = true) const {
    detail::OwnedText text;
    detail::check(
        ingot_tokenizer_decode(handle_.get(), detail::view(ids), skip_special_tokens, &text));
    return text.str();
  }
  size_t vocabulary_size() const { return ingot_tokenizer_vocabulary_size(handle_.get()); }

 private:
  explicit Tokenizer(detail::Handle<ingot_tokenizer> handle) : handle_(std::move(handle)) {}

  Encoding encode_texts(std::string_view first, const ingot_text* second,
                        const EncodeOptions& options) const {
    const ingot_encode_options raw{!options.add_special_tokens, options.offsets,
                                   options.max_length};
    const auto result = detail::create(ingot_encoding_free, ingot_tokenizer_encode, handle_.get(),
                                       detail::view(first), second, &raw);
    return {{result->ids, result->ids + result->size},
            {result->type_ids, result->type_ids + result->size},
            {result->offsets, result->offsets + (options.offsets ? result->size : 0)},
            result->truncated};
  }

  std::shared_ptr<const ingot_tokenizer> handle_;
};

}  // namespace v1
}  // namespace ingot
