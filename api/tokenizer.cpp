// The C interface to tokenizers.
#include "text/tokenizer/tokenizer.h"

#include "api/boundary.h"
#include "api/model_source.h"

using namespace ingot;

struct ingot_tokenizer {
  Tokenizer tokenizer;
};

namespace {

struct OwnedEncoding : ingot_encoding {
  explicit OwnedEncoding(Encoding made) : ingot_encoding{}, encoding(std::move(made)) {
    for (const TextSpan& span : encoding.offsets) spans.push_back({span.begin, span.end});
    size = encoding.ids.size();
    ids = encoding.ids.data();
    type_ids = encoding.type_ids.data();
    offsets = spans.data();
    truncated = encoding.truncated;
  }

  Encoding encoding;
  std::vector<ingot_text_span> spans;
};

}  // namespace

ingot_status ingot_tokenizer_load(const char* path, ingot_tokenizer** tokenizer) {
  return ingot_tokenizer_load_with(path, nullptr, tokenizer);
}

ingot_status ingot_tokenizer_load_with(const char* path, const ingot_model_options* options,
                                       ingot_tokenizer** tokenizer) {
  return guarded([&] {
    required(tokenizer, "tokenizer");
    const auto file = source_of(path, or_zeros(options)).tokenizer_file();
    *tokenizer = new ingot_tokenizer{Tokenizer::from_file(file)};
  });
}

ingot_status ingot_tokenizer_load_memory(ingot_text json, ingot_tokenizer** tokenizer) {
  return guarded([&] {
    required(tokenizer, "tokenizer");
    *tokenizer = new ingot_tokenizer{Tokenizer::from_json(view_of(json))};
  });
}

void ingot_tokenizer_free(ingot_tokenizer* tokenizer) { delete tokenizer; }

size_t ingot_tokenizer_vocabulary_size(const ingot_tokenizer* tokenizer) {
  return tokenizer->tokenizer.vocabulary_size();
}

ingot_status ingot_tokenizer_encode(const ingot_tokenizer* tokenizer, ingot_text text,
                                    const ingot_text* second, const ingot_encode_options* options,
                                    const ingot_encoding** encoding) {
  return guarded([&] {
    required(encoding, "encoding");
    const Tokenizer& self = required(tokenizer, "tokenizer")->tokenizer;
    const ingot_encode_options given = or_zeros(options);
    const EncodeOptions settings{.add_special_tokens = !given.no_special_tokens,
                                 .max_length = given.max_length,
                                 .offsets = given.offsets};
    *encoding = new OwnedEncoding(second != nullptr
                                      ? self.encode_pair(view_of(text), view_of(*second), settings)
                                      : self.encode(view_of(text), settings));
  });
}

void ingot_encoding_free(const ingot_encoding* encoding) {
  delete static_cast<const OwnedEncoding*>(encoding);
}

ingot_status ingot_tokenizer_decode(const ingot_tokenizer* tokenizer, ingot_token_ids ids,
                                    bool skip_special_tokens, ingot_text* text) {
  return guarded([&] {
    required(text, "text");
    const Tokenizer& self = required(tokenizer, "tokenizer")->tokenizer;
    *text = give_text(self.decode(view_of(ids), skip_special_tokens));
  });
}
