// The tokenizer's interface, errors and limits, on small files.
#include "text/tokenizer/tokenizer.h"

#include <gmock/gmock.h>

#include <ctime>
#include <fstream>
#include <thread>

#include "runtime/error.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Ids = std::vector<int32_t>;

const std::string kWordPiece = R"(
  "added_tokens": [{"id": 1, "content": "[CLS]", "special": true}, {"id": 2, "content": "[SEP]", "special": true},
                   {"id": 7, "content": "<new>", "lstrip": true}],
  "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
  "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
  "truncation": {"max_length": 2},
  "model": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 1000000,
            "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "cafe": 3, "a": 4, "##a": 5, "!": 6}})";

// Ã and © stand for the two bytes of é.
const std::string kByteLevel = R"(
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "decoder": {"type": "ByteLevel"},
  "model": {"vocab": {"a": 0, "aa": 1, "Ġ": 2, "Ã": 3, "©": 4, "Ġa": 5, "aaa": 6}, "merges": ["a a", ["Ġ", "a"]]})";

const std::string kUnigram = R"(
  "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
  "decoder": {"type": "Metaspace", "replacement": "▁"},
  "model": {"unk_id": 0, "vocab": [["<unk>", 0], ["▁", -1], ["a", -2.5], ["aa", -3]]})";

Tokenizer load(const std::string& members) { return Tokenizer::from_json('{' + members + '}'); }

template <class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Tokenizer, EncodesWithOffsetsIntoTheOriginal) {
  const Tokenizer tokenizer = load(kWordPiece);
  const Encoding encoding = tokenizer.encode("CAFÉa! <new>", {.offsets = true});
  EXPECT_THAT(encoding.ids, ElementsAre(1, 3, 5, 6, 7, 2));
  EXPECT_EQ(encoding.offsets,
            (std::vector<TextSpan>{{0, 0}, {0, 5}, {5, 6}, {6, 7}, {7, 13}, {0, 0}}));
  EXPECT_FALSE(encoding.truncated);
  EXPECT_THAT(tokenizer.encode("a").offsets, IsEmpty());
  EXPECT_EQ(tokenizer.decode(encoding.ids), "cafea! <new>");
}

TEST(Tokenizer, TruncatesTheLongerTextFirst) {
  const Tokenizer tokenizer = load(kWordPiece);
  const Encoding pair = tokenizer.encode_pair("a a a a", "!", {.max_length = 6});
  EXPECT_THAT(pair.ids, ElementsAre(1, 4, 4, 2, 6, 2));
  EXPECT_THAT(pair.type_ids, ElementsAre(0, 0, 0, 0, 1, 1));
  EXPECT_TRUE(pair.truncated);
  EXPECT_THAT(tokenizer.encode("a", {.max_length = 2}).ids, ElementsAre(1, 2));
  EXPECT_THAT(error_of([&] { tokenizer.encode("a", {.max_length = 1}); }), HasSubstr("2 special"));
}

TEST(Tokenizer, LooksUpTokensAndIds) {
  const Tokenizer tokenizer = load(kWordPiece);
  EXPECT_EQ(tokenizer.vocabulary_size(), 8);
  EXPECT_EQ(tokenizer.token_to_id("<new>"), 7);
  EXPECT_EQ(tokenizer.token_to_id("b"), std::nullopt);
  EXPECT_EQ(tokenizer.id_to_token(5), "##a");
  EXPECT_EQ(tokenizer.id_to_token(-1), std::nullopt);
  EXPECT_EQ(tokenizer.decode(Ids{-1, 3, 8, INT32_MAX}), "cafe");
}

TEST(Tokenizer, OffsetsSurviveCharactersThatTheVocabularyDrops) {
  EXPECT_THAT(load(kByteLevel).encode("xyaa", {.offsets = true}).offsets,
              ElementsAre(TextSpan{2, 4}));
}

TEST(Tokenizer, GivesEachThreadTheSameIds) {
  const Tokenizer tokenizer = load(kByteLevel);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    // "aaa" is a token, but not one that the merges reach.
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i) ASSERT_EQ(tokenizer.encode("aaa a").ids, (Ids{1, 0, 5}));
    });
  }
}

TEST(Tokenizer, TakesLinearTimeOnRepeats) {
  for (const std::string& file : {kWordPiece, kByteLevel, kUnigram}) {
    const Tokenizer tokenizer = load(file);
    for (const std::string_view unit : {"a", " ", "\u0301\u0323", " <new>"}) {
      const auto ticks = [&](size_t size) {
        std::string text;
        while (text.size() < size) text += unit;
        const std::clock_t start = std::clock();
        StreamDecoder stream(tokenizer, {});
        for (const int32_t id : tokenizer.encode(text, {.offsets = true}).ids) stream.push(id);
        return std::clock() - start;
      };
      // Quadratic work would take 100 times as long.
      EXPECT_LT(ticks(430'000), 40 * ticks(43'000) + CLOCKS_PER_SEC / 20) << unit;
    }
  }
}

TEST(StreamDecoder, HoldsBackHalfACharacter) {
  const Tokenizer tokenizer = load(kByteLevel);
  StreamDecoder stream(tokenizer, Ids{0});
  EXPECT_EQ(stream.push(5), " a");
  EXPECT_EQ(stream.push(3), "");
  EXPECT_EQ(stream.push(4), "é");
  EXPECT_EQ(stream.push(3), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(StreamDecoder(tokenizer, Ids{3}).push(4), "é");
  EXPECT_EQ(StreamDecoder(tokenizer, Ids{3}).push(0), "a");
}

TEST(StreamDecoder, StreamsThroughFuseAndStrip) {
  const Tokenizer tokenizer = load(R"(
    "model": {"vocab": {"▁a": 0, "<0x41>": 1}, "merges": []},
    "decoder": {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})");
  StreamDecoder stream(tokenizer, {});
  EXPECT_EQ(stream.push(0), "a");
  EXPECT_EQ(stream.push(0), " a");
  EXPECT_EQ(StreamDecoder(tokenizer, Ids{1}).push(0), " a");
}

TEST(Tokenizer, RefusesInvalidUtf8) {
  const Tokenizer tokenizer = load(kByteLevel);
  for (const char* text : {"a\xFF", "a\xC3", "a\xC0\x80", "a\xED\xA0\x80", "a\xF4\x90\x80\x80"}) {
    EXPECT_THAT(error_of([&] { tokenizer.encode(text); }), HasSubstr("invalid UTF-8 at byte 1"));
    EXPECT_THAT(error_of([&] { tokenizer.encode_pair("", text); }), HasSubstr("invalid UTF-8"));
  }
}

TEST(Tokenizer, RefusesUnknownComponentsByName) {
  for (const std::string section :
       {"normalizer", "pre_tokenizer", "post_processor", "decoder", "model"}) {
    const std::string file =
        '"' + section + R"(": {"type": "Novel"}, "model": {"vocab": [["a", 0]]})";
    const std::string alone = R"("model": {"type": "Novel"})";
    EXPECT_EQ(error_of([&] { load(section == "model" ? alone : file); }),
              section + R"(: unsupported type "Novel")");
  }
}

TEST(Tokenizer, NamesTheCauseInAMalformedFile) {
  const std::string model = R"("model": {"vocab": [["a", 0]]}, )";
  const std::pair<std::string, std::string> cases[] = {
      {"", R"(has no "model")"},
      {R"("model": 1)", "expected an object, found a number"},
      {R"("model": {"vocab": {"a": -1}})", "expected an id"},
      {R"("model": {"vocab": {"a": 4000000000}})", "expected an id"},
      {R"("model": {"vocab": {"a": "b"}})", "expected an id"},
      {R"("model": {"vocab": [["a"]]})", "[token, score]"},
      {R"("model": {"vocab": [["a", 0]], "unk_id": 1})", "unk_id"},
      {R"("model": {"vocab": {"a": 0}, "merges": ["a"]})", "left right"},
      {R"("model": {"vocab": {"a": 0}, "merges": ["a a"]})", R"(needs "aa")"},
      {R"("model": {"vocab": {}, "merges": [], "dropout": 0.1})", "dropout"},
      {R"("a": )" + std::string(100'000, '['), "nested"},
      {model + R"("normalizer": {"type": "Replace", "pattern": {"Regex": "("}, "content": ""})",
       "parenthesis"},
      {model + R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAB"})",
       "damaged"},
      {model + R"("pre_tokenizer": {"type": "Punctuation", "behavior": "Odd"})", R"("Odd")"},
  };
  for (const auto& [members, cause] : cases) {
    EXPECT_THAT(error_of([&] { load(members); }), HasSubstr(cause));
  }
}

TEST(Tokenizer, NamesTheFile) {
  const std::string path = testing::TempDir() + "ingot_tokenizer_test.json";
  for (const char* contents : {"", "version https://git-lfs", "{\"model\": {"}) {
    std::ofstream(path) << contents;
    EXPECT_THAT(error_of([&] { Tokenizer::from_file(path); }),
                HasSubstr(path + ": not valid JSON"));
  }
  std::filesystem::remove(path);
  EXPECT_THAT(error_of([&] { Tokenizer::from_file(path); }), HasSubstr(path));
}

TEST(Tokenizer, LoadsOrRefusesAFileWithAnyByteChanged) {
  for (const std::string& file : {kWordPiece, kByteLevel, kUnigram}) {
    for (size_t position = 0; position < file.size(); ++position) {
      std::string changed = file;
      changed[position] = "9[{\"x"[position % 5];
      EXPECT_NO_THROW(error_of([&] {
        const Tokenizer tokenizer = load(changed);
        tokenizer.decode(tokenizer.encode_pair("aa é", "a <new>", {.offsets = true}).ids);
      }));
    }
  }
}

}  // namespace
}  // namespace ingot
