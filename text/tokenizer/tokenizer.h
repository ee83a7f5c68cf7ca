// Turns text into token ids and back, as a Hugging Face `tokenizer.json` describes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

struct EncodeOptions {
  bool add_special_tokens = true;
  // 0 is no limit. Counts special tokens; a pair loses tokens from its longer text first.
  size_t max_length = 0;
  bool offsets = false;
  bool cut_start = false;  // A text that is too long loses its first tokens, not its last.
  bool lowercase = false;  // Before the normalizer, unless that has a Lowercase of its own.
};

// In bytes of the original text. Tokens that the template adds have {0, 0}.
struct TextSpan {
  size_t begin, end;
  bool operator==(const TextSpan&) const = default;
};

struct Encoding {
  std::vector<int32_t> ids, type_ids;
  std::vector<TextSpan> offsets;  // Empty unless asked for.
  TextSpan text_tokens{};         // Which of `ids` are the first text's own.
  bool truncated = false;
};

// Immutable, and safe to share between threads. The file's truncation and padding are not applied.
class Tokenizer {
 public:
  static Tokenizer from_file(const std::filesystem::path& path);
  static Tokenizer from_json(std::string_view json);
  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const;
  Encoding encode_pair(std::string_view first, std::string_view second,
                       const EncodeOptions& options = {}) const;
  // Always valid UTF-8. Ids that name no token are skipped.
  std::string decode(std::span<const int32_t> ids, bool skip_special_tokens = true) const;

  std::optional<int32_t> token_to_id(std::string_view token) const;
  std::optional<std::string_view> id_to_token(int32_t id) const;
  bool is_special(int32_t id) const;
  // One more than the largest id, added tokens included.
  size_t vocabulary_size() const;

 private:
  friend class StreamDecoder;
  struct Parts;
  explicit Tokenizer(std::unique_ptr<const Parts> parts);
  std::unique_ptr<const Parts> parts_;
};

// Decodes one id at a time, in time linear overall, and never splits a UTF-8 character. The pieces
// joined equal decode(context + ids) without decode(context). The tokenizer must outlive it.
class StreamDecoder {
 public:
  StreamDecoder(const Tokenizer& tokenizer, std::span<const int32_t> context,
                bool skip_special_tokens = true);
  StreamDecoder(StreamDecoder&&) noexcept;
  StreamDecoder& operator=(StreamDecoder&&) noexcept;
  ~StreamDecoder();

  // The text that no later id can change; it may be empty.
  std::string push(int32_t id);
  // What was held back. Call it once, last.
  std::string finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
