// Runs a text through the tokenizer's parts in order, and ids back through its decoder.
#include "text/tokenizer/tokenizer.h"

#include <algorithm>

#include "runtime/cancellation.h"
#include "runtime/error.h"
#include "runtime/os/mapped_file.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/post_processor.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/utf8.h"
#include "text/tokenizer/word_model.h"

namespace ingot {
namespace {

template <class Part, class... Arguments>
Part read_section(const Setting& root, const char* name, const Arguments&... arguments) {
  const Setting* section = root.find(name);
  return in_context([&] { return name; }, [&] { return Part(section, arguments...); });
}

// Calls `on_token(id, text, span)` for each added token, and `on_text(part)` for what is between.
template <class OnToken, class OnText>
void split_at_added_tokens(const AddedTokenFinder& finder, AlignedText text,
                           const OnToken& on_token, const OnText& on_text) {
  size_t position = 0;
  for (const auto& [id, span] : finder.find_all(text.bytes)) {
    if (position < span.begin) on_text(text.slice({position, span.begin}));
    on_token(id, text, span);
    position = span.end;
  }
  if (position == text.bytes.size()) return;
  if (position > 0) text = text.slice({position, text.bytes.size()});
  on_text(std::move(text));
}

}  // namespace

struct Tokenizer::Parts {
  explicit Parts(TokenizerFile file)
      : vocabulary(std::move(file.tokens), std::move(file.ids)),
        model(read_model(file)),
        normalizer(read_section<Normalizer>(file.root, "normalizer")),
        added(read_section<AddedTokens>(file.root, "added_tokens", vocabulary, normalizer)),
        pre_tokenizer(read_section<PreTokenizer>(file.root, "pre_tokenizer")),
        post_processor(read_section<PostProcessor>(file.root, "post_processor")),
        decoder(read_section<Decoder>(file.root, "decoder")) {}

  std::unique_ptr<WordModel> read_model(const TokenizerFile& file) const {
    return in_context([] { return "model"; }, [&] { return make_word_model(file, vocabulary); });
  }

  // One text's ids and offsets. It may stop once it has more than `enough`.
  Encoding tokenize(std::string_view original, const EncodeOptions& options, size_t enough) const;

  std::optional<std::string_view> token(int32_t id) const {
    const auto found = added.vocabulary.token(id);
    return found ? found : vocabulary.token(id);
  }

  void decode(int32_t id, bool skip_special_tokens, Decoding& decoding) const {
    if (skip_special_tokens && added.is_special(id)) return;
    if (const auto found = token(id)) decoding.push(*found);
  }

  Vocabulary vocabulary;
  std::unique_ptr<WordModel> model;
  Normalizer normalizer;
  AddedTokens added;
  PreTokenizer pre_tokenizer;
  PostProcessor post_processor;
  Decoder decoder;
};

Encoding Tokenizer::Parts::tokenize(std::string_view original, const EncodeOptions& options,
                                    size_t enough) const {
  check_text_size(original.size());
  if (const size_t valid = valid_utf8_prefix(original); valid < original.size()) {
    fail("invalid UTF-8 at byte {} of the text", valid);
  }

  Encoding result;
  result.ids.reserve(std::min(original.size() / 3 + 4, enough));
  const auto add = [&](int32_t id, const AlignedText& text, TextSpan span, bool is_added) {
    result.ids.push_back(id);
    if (!options.offsets) return;
    TextSpan origin = text.origin(span);
    if (post_processor.trims_offsets()) {
      const std::string_view spelling =
          is_added || model->is_verbatim(id) ? text.view(span) : *vocabulary.token(id);
      origin = post_processor.trim(origin, spelling, result.offsets.empty(), original);
    }
    result.offsets.push_back(origin);
  };
  const auto on_token = [&](int32_t id, const AlignedText& text, TextSpan span) {
    add(id, text, span, true);
  };

  constexpr size_t kIdsBeforeCancelling = 4096;  // an ordinary text does not pay for looking
  std::vector<WordToken> tokens;
  const auto on_normalized = [&](AlignedText text) {
    const Words words = pre_tokenizer.split(std::move(text));
    for (const TextSpan word : words.spans) {
      if (result.ids.size() > enough) return;
      if (result.ids.size() > kIdsBeforeCancelling) throw_if_cancelled();
      tokens.clear();
      model->split(words.text.view(word), tokens);
      for (const auto& [id, span] : tokens)
        add(id, words.text, {word.begin + span.begin, word.begin + span.end}, false);
    }
  };
  const auto on_original = [&](AlignedText text) {
    if (options.lowercase && !normalizer.has_lowercase()) lowercase(text);
    normalizer.apply(text);
    split_at_added_tokens(added.in_normalized, std::move(text), on_token, on_normalized);
  };
  const bool with_origins = options.offsets || pre_tokenizer.needs_origins();
  split_at_added_tokens(added.in_original, AlignedText::from_original(original, with_origins),
                        on_token, on_original);
  return result;
}

Tokenizer::Tokenizer(std::unique_ptr<const Parts> parts) : parts_(std::move(parts)) {}
Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

Tokenizer Tokenizer::from_file(const std::filesystem::path& path) {
  const MappedFile file(path);
  return in_context([&] { return path.string(); }, [&] { return from_json(file.text()); });
}

Tokenizer Tokenizer::from_json(std::string_view json) {
  return Tokenizer(std::make_unique<Parts>(parse_tokenizer_file(json)));
}

Encoding Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  const size_t room = parts_->post_processor.room(1, options);
  const Encoding texts[] = {parts_->tokenize(text, options, options.cut_start ? SIZE_MAX : room)};
  return parts_->post_processor.assemble(texts, options);
}

Encoding Tokenizer::encode_pair(std::string_view first, std::string_view second,
                                const EncodeOptions& options) const {
  // Truncation asks which text is longer, so neither can stop early.
  const Encoding texts[] = {parts_->tokenize(first, options, SIZE_MAX),
                            parts_->tokenize(second, options, SIZE_MAX)};
  return parts_->post_processor.assemble(texts, options);
}

std::string Tokenizer::decode(std::span<const int32_t> ids, bool skip_special_tokens) const {
  Decoding decoding = parts_->decoder.start();
  for (const int32_t id : ids) parts_->decode(id, skip_special_tokens, decoding);
  decoding.finish();
  return decoding.take();
}

std::optional<int32_t> Tokenizer::token_to_id(std::string_view token) const {
  int32_t id = parts_->added.vocabulary.find(token);
  if (id == kNoToken) id = parts_->vocabulary.find(token);
  return id == kNoToken ? std::nullopt : std::optional(id);
}

std::optional<std::string_view> Tokenizer::id_to_token(int32_t id) const {
  return parts_->token(id);
}

bool Tokenizer::is_special(int32_t id) const { return parts_->added.is_special(id); }

size_t Tokenizer::vocabulary_size() const {
  return std::max(parts_->vocabulary.id_count(), parts_->added.vocabulary.id_count());
}

struct StreamDecoder::State {
  // The new text, without what the context already showed.
  std::string take() {
    std::string text = decoding.take();
    const std::string_view due = std::string_view(held_context).substr(repeated);
    if (due.empty()) return text;
    size_t same = std::ranges::mismatch(text, due).in1 - text.begin();
    while (is_continuation(text[same])) --same;
    // They differ where new ids completed a character that the context ended in the middle of.
    repeated = same < text.size() ? held_context.size() : repeated + same;
    return text.substr(same);
  }

  const Tokenizer::Parts& parts;
  bool skip_special_tokens;
  Decoding decoding;
  std::string held_context;  // The end of the context's text, which the decoder still holds back.
  size_t repeated = 0;       // How much of that has come out since.
};

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, std::span<const int32_t> context,
                             bool skip_special_tokens)
    : state_(std::make_unique<State>(
          State{*tokenizer.parts_, skip_special_tokens, tokenizer.parts_->decoder.start()})) {
  for (const int32_t id : context) state_->parts.decode(id, skip_special_tokens, state_->decoding);
  const size_t released = state_->decoding.take().size();
  state_->held_context = tokenizer.decode(context, skip_special_tokens).substr(released);
}

StreamDecoder::StreamDecoder(StreamDecoder&&) noexcept = default;
StreamDecoder& StreamDecoder::operator=(StreamDecoder&&) noexcept = default;
StreamDecoder::~StreamDecoder() = default;

std::string StreamDecoder::push(int32_t id) {
  state_->parts.decode(id, state_->skip_special_tokens, state_->decoding);
  return state_->take();
}

std::string StreamDecoder::finish() {
  state_->decoding.finish();
  return state_->take();
}

}  // namespace ingot
