// `tokenize`: each text's token ids.
#include <fmt/ranges.h>

#include "arguments.h"
#include "io/console.h"
#include "io/text_source.h"

namespace run_model {
namespace {

std::string offsets_in_characters(std::string_view text, const ingot::Encoding& encoding) {
  std::vector<uint32_t> characters_before{0};
  for (const char byte : text) {
    const bool starts_character = (byte & 0xC0) != 0x80;
    characters_before.push_back(characters_before.back() + starts_character);
  }
  std::string json;
  for (const auto [begin, end] : encoding.offsets) {
    json += fmt::format("{}[{},{}]", json.empty() ? "" : ",", characters_before[begin],
                        characters_before[end]);
  }
  return json;
}

void print_tokens(std::string_view text, std::string_view id, const ingot::Encoding& encoding,
                  bool offsets) {
  const std::string ids = fmt::format("[{}]", fmt::join(encoding.ids, ","));
  if (offsets) {
    print_line(R"({}"ids":{},"offsets":[{}]}})", open_result(id), ids,
               offsets_in_characters(text, encoding));
  } else if (!id.empty()) {
    print_line(R"({}"ids":{}}})", open_result(id), ids);
  } else {
    print_line("{}", ids);
  }
}

}  // namespace

Status execute(const TokenizeArguments& arguments) {
  TextSource source(arguments.texts);
  const ingot::Tokenizer tokenizer = arguments.model.load_tokenizer();
  for (Progress progress(source.total(), true); const TextBatch* batch = source.next();) {
    for (size_t i = 0; i < batch->texts.size(); ++i) {
      const std::string& text = batch->texts[i];
      const ingot::Encoding encoding = within(
          batch->origin, [&] { return tokenizer.encode(text, {.offsets = arguments.offsets}); });
      print_tokens(text, batch->ids[i], encoding, arguments.offsets);
    }
    flush_results();
    progress.advance(batch->texts.size());
  }
  return kDone;
}

}  // namespace run_model
