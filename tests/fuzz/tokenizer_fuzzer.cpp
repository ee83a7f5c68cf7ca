// Any bytes as a tokenizer.json, then a NUL and a text: loaded, encoded and decoded.
#include "runtime/error.h"
#include "tests/fuzz/harness.h"
#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

bool is_utf8(std::string_view text) { return valid_utf8_prefix(text) == text.size(); }

void check(const Encoding& encoding, std::string_view text) {
  require(encoding.type_ids.size() == encoding.ids.size(), "each id has a type");
  require(encoding.offsets.size() == encoding.ids.size(), "each id has offsets");
  for (const auto [begin, end] : encoding.offsets) {
    require(begin <= text.size() && end <= text.size(), "offsets lie in the text");
  }
}

void decode(const Tokenizer& tokenizer, std::span<const int32_t> ids, bool skip_special_tokens) {
  const std::string whole = tokenizer.decode(ids, skip_special_tokens);
  require(is_utf8(whole), "decoded text is UTF-8");
  for (const size_t context : {size_t{0}, ids.size() / 2}) {
    StreamDecoder stream(tokenizer, ids.first(context), skip_special_tokens);
    std::string streamed;
    for (const int32_t id : ids.subspan(context)) streamed += stream.push(id);
    streamed += stream.finish();
    require(is_utf8(streamed), "streamed text is UTF-8");
    require(context > 0 || streamed == whole, "streaming gives the same text");
  }
}

void use(std::string_view input) {
  const std::string_view json = input.substr(0, input.find('\0'));
  const std::string_view text = input.substr(std::min(json.size() + 1, input.size()));
  const Tokenizer tokenizer = Tokenizer::from_json(json);

  std::vector<int32_t> ids{-1, INT32_MAX};
  for (const char byte : text) ids.push_back(byte & 63);
  decode(tokenizer, ids, false);

  const Encoding encoding = tokenizer.encode(text, {.offsets = true});
  check(encoding, text);
  require(tokenizer.encode(text).ids == encoding.ids, "offsets change no id");
  decode(tokenizer, encoding.ids, true);
  const EncodeOptions cut{.max_length = 9, .offsets = true, .cut_start = true, .lowercase = true};
  check(tokenizer.encode_pair("", text, cut), text);
}

}  // namespace
}  // namespace ingot

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    ingot::use(ingot::text_of(data, size));
  } catch (const ingot::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
