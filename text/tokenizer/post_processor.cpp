// Reads every post-processor as a template and a trimming of offsets, and applies them.
#include "text/tokenizer/post_processor.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/error.h"
#include "text/tokenizer/byte_alphabet.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

constexpr size_t kMaxTemplateTokens = 1 << 16, kMaxTemplateItems = 1024, kMaxCopiesOfTexts = 16;

// From ["token", id].
int32_t read_special_id(const Setting& setting) {
  if (setting.items().size() != 2) fail("\"{}\": expected [token, id]", setting.name);
  return setting.items()[1].id();
}

// Cuts the longer text first. When both must be cut, the longer, or else the second, keeps the
// odd token.
std::array<size_t, 2> truncate(std::array<size_t, 2> sizes, size_t room) {
  if (sizes[0] + sizes[1] <= room) return sizes;
  const size_t shorter = sizes[0] > sizes[1] ? 1 : 0;
  sizes[shorter] = std::min(sizes[shorter], room / 2);
  sizes[1 - shorter] = room - sizes[shorter];
  return sizes;
}

bool is_space(char32_t code) { return code == kCharacterOfByte[' '] || is_whitespace(code); }

}  // namespace

PostProcessor::PostProcessor(const Setting* section) {
  for (const Setting* component : flatten_sequence(section, "processors")) add(*component);
}

PostProcessor::Template PostProcessor::read_template(const Setting& component, std::string_view key,
                                                     int text_count) {
  if (component[key].items().size() > kMaxTemplateItems) {
    fail("\"{}\" is over the limit of {} items", key, kMaxTemplateItems);
  }
  Template pieces;
  size_t copies = 0;
  for (const Setting& item : component[key].items()) {
    if (const Setting* special = item.find("SpecialToken")) {
      const Setting& token = component["special_tokens"][(*special)["id"].text()];
      for (const Setting& id : token["ids"].items())
        pieces.push_back({kSpecial, id.id(), (*special)["type_id"].id()});
    } else {
      const Setting& sequence = item["Sequence"];
      const std::string& name = sequence["id"].text();
      if (name != "A" && (name != "B" || text_count == 1))
        fail(R"("{}" has no sequence "{}")", key, name);
      if (++copies > kMaxCopiesOfTexts) {
        fail("\"{}\" is over the limit of {} sequences", key, kMaxCopiesOfTexts);
      }
      pieces.push_back({name == "B", 0, sequence["type_id"].id()});
    }
    if (pieces.size() > kMaxTemplateTokens)
      fail("\"{}\" has over {} tokens", key, kMaxTemplateTokens);
  }
  return pieces;
}

void PostProcessor::add(const Setting& component) {
  const std::string& type = component["type"].text();
  if ((type == "ByteLevel" || type == "RobertaProcessing") &&
      component.flag_or("trim_offsets", true)) {
    trims_.push_back({component.flag_or("add_prefix_space", true)});
  }
  if (type == "ByteLevel") return;

  if (type == "TemplateProcessing") {
    single_ = read_template(component, "single", 1);
    pair_ = read_template(component, "pair", 2);
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    const Piece start{kSpecial, read_special_id(component["cls"]), 0};
    const Piece end{kSpecial, read_special_id(component["sep"]), 0};
    const Piece first{0, 0, 0};
    single_ = {start, first, end};
    pair_ = type == "BertProcessing" ? Template{start, first, end, {1, 0, 1}, {kSpecial, end.id, 1}}
                                     : Template{start, first, end, end, {1, 0, 0}, end};
  } else {
    component["type"].refuse();
  }
  if (std::exchange(has_template_, true)) fail("unsupported: {} after another template", type);
}

size_t PostProcessor::room(size_t text_count, const EncodeOptions& options) const {
  if (options.max_length == 0) return SIZE_MAX;
  if (!options.add_special_tokens) return options.max_length;
  const size_t special =
      std::ranges::count(text_count == 1 ? single_ : pair_, kSpecial, &Piece::text);
  if (special > options.max_length) {
    fail("a maximum length of {} cannot hold the {} special tokens", options.max_length, special);
  }
  return options.max_length - special;
}

Encoding PostProcessor::assemble(std::span<const Encoding> texts,
                                 const EncodeOptions& options) const {
  const bool single = texts.size() == 1;
  const Template& pieces = single ? single_ : pair_;
  const std::array<size_t, 2> sizes{texts[0].ids.size(), single ? 0 : texts[1].ids.size()};
  const std::array<size_t, 2> kept = truncate(sizes, room(texts.size(), options));

  Encoding result{.truncated = kept != sizes};
  result.ids.reserve(kept[0] + kept[1] + pieces.size());
  result.type_ids.reserve(result.ids.capacity());
  for (const Piece& piece : pieces) {
    if (piece.text != kSpecial) {
      const Encoding& text = texts[piece.text];
      const size_t count = kept[piece.text];
      const size_t first = options.cut_start ? sizes[piece.text] - count : 0;
      const auto append = [&](auto& all, const auto& own) {
        all.insert(all.end(), own.data() + first, own.data() + first + count);
      };
      if (piece.text == 0) result.text_tokens = {result.ids.size(), result.ids.size() + count};
      append(result.ids, text.ids);
      if (options.offsets) append(result.offsets, text.offsets);
    } else if (options.add_special_tokens) {
      result.ids.push_back(piece.id);
      if (options.offsets) result.offsets.push_back({0, 0});
    }
    result.type_ids.resize(result.ids.size(), piece.type_id);
  }
  return result;
}

TextSpan PostProcessor::trim(TextSpan span, std::string_view token, bool is_first,
                             std::string_view original) const {
  size_t leading = 0, trailing = 0;
  for (size_t position = 0, seen = 0; position < token.size(); ++seen) {
    const auto [code, size] = character_at(token, position);
    trailing = is_space(code) ? trailing + 1 : 0;
    if (trailing > seen) leading = trailing;
    position += size;
  }
  for (const Trim step : trims_) {
    const bool is_prefix_space =
        step.keeps_prefix_space && leading == 1 && (is_first || span.begin == 0);
    for (size_t i = is_prefix_space; i < leading && span.begin < span.end; ++i) {
      span.begin += character_at(original, span.begin).size;
    }
    for (size_t i = 0; i < trailing && span.begin < span.end; ++i)
      span.end = previous_character(original, span.end);
  }
  return span;
}

}  // namespace ingot
