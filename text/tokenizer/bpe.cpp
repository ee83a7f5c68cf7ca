// Byte-pair encoding: starts from a word's characters, and applies the merges in order of rank.
#include <algorithm>
#include <atomic>
#include <bit>
#include <optional>
#include <span>

#include "runtime/error.h"
#include "text/tokenizer/byte_alphabet.h"
#include "text/tokenizer/utf8.h"
#include "text/tokenizer/word_model.h"

namespace ingot {
namespace {

class MergeTable {
 public:
  struct Merge {
    int32_t left = kNoToken, right = kNoToken, result = kNoToken;
    uint32_t rank = 0;
  };

  explicit MergeTable(size_t count) : slots_(std::bit_ceil(2 * count + 1)) {}
  void add(const Merge& merge) { slots_[slot_of(merge.left, merge.right)] = merge; }
  // The result is kNoToken if the two do not merge.
  const Merge& find(int32_t left, int32_t right) const { return slots_[slot_of(left, right)]; }

 private:
  size_t slot_of(int32_t left, int32_t right) const {
    const uint64_t key = static_cast<uint64_t>(left) << 24 | static_cast<uint64_t>(right);
    const uint64_t mixed = key * 0x9E3779B97F4A7C15;
    const size_t mask = slots_.size() - 1;
    for (size_t probe = 0; probe < kMaxProbes; ++probe) {
      const size_t index = ((mixed ^ mixed >> 32) + probe) & mask;
      const Merge& slot = slots_[index];
      if (slot.result == kNoToken || (slot.left == left && slot.right == right)) return index;
    }
    fail_on_collisions();
  }

  std::vector<Merge> slots_;
};

// Merges symbols in place. Those that were absorbed are left with kNoToken.
void apply_merges(const MergeTable& merges, std::span<WordToken> symbols) {
  constexpr uint32_t kNone = UINT32_MAX;
  struct Link {
    uint32_t previous, next;
    uint32_t rank = kNone;  // Of the merge with the next symbol.
    int32_t result = kNoToken;
  };
  const Scratch<Link> link_scratch;
  const Scratch<uint64_t> heap_scratch;
  std::vector<Link>& links = link_scratch.items;
  std::vector<uint64_t>& heap = heap_scratch.items;  // Rank, then position: the leftmost wins ties.

  const auto consider = [&](uint32_t position) {
    Link& link = links[position];
    link.rank = kNone;
    if (link.next == symbols.size()) return;
    const auto& merge = merges.find(symbols[position].id, symbols[link.next].id);
    if (merge.result == kNoToken) return;
    link.rank = merge.rank;
    link.result = merge.result;
    heap.push_back(uint64_t{merge.rank} << 32 | position);
    std::ranges::push_heap(heap, std::greater{});
  };
  for (uint32_t position = 0; position < symbols.size(); ++position) {
    links.push_back({position == 0 ? kNone : position - 1, position + 1});
    consider(position);
  }

  while (!heap.empty()) {
    std::ranges::pop_heap(heap, std::greater{});
    const uint64_t entry = heap.back();
    heap.pop_back();
    const auto position = static_cast<uint32_t>(entry);
    Link& link = links[position];
    if (link.rank != entry >> 32) continue;  // One of the two has changed since.

    const uint32_t right = link.next;
    symbols[position].id = link.result;
    symbols[position].span.end = std::max(symbols[position].span.end, symbols[right].span.end);
    symbols[right].id = kNoToken;
    links[right].rank = kNone;
    link.next = links[right].next;
    if (link.next < symbols.size()) links[link.next].previous = position;
    consider(position);
    if (link.previous != kNone) consider(link.previous);
  }
}

class Bpe : public WordModel {
 public:
  Bpe(const Setting& model, const StringList& merges, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        prefix_(model.affix("continuing_subword_prefix")),
        suffix_(model.affix("end_of_word_suffix")),
        fuse_unknown_(model.flag_or("fuse_unk", false)),
        ignore_merges_(model.flag_or("ignore_merges", false)),
        byte_tokens_(model, vocabulary),
        merges_(merges.size() / 2),
        merges_to_itself_(vocabulary.id_count()) {
    if (const Setting* name = model.find("unk_token"))
      unknown_.emplace(vocabulary.find(name->text()));
    for (char32_t code = 0; code < low_character_ids_.size(); ++code) {
      low_character_ids_[code] = vocabulary.find(to_utf8(code));
    }
    add_merges(merges);
  }

  void split(std::string_view word, std::vector<WordToken>& tokens) const override {
    const int32_t whole =
        word.size() <= vocabulary_.longest_token() ? vocabulary_.find(word) : kNoToken;
    if (whole != kNoToken &&
        (ignore_merges_ || merges_to_itself_[whole].load(std::memory_order_relaxed))) {
      return tokens.push_back({whole, {0, word.size()}});
    }
    const auto first = std::ssize(tokens);
    add_characters(word, tokens);
    apply_merges(merges_, std::span(tokens).subspan(first));
    const auto absorbed =
        std::ranges::remove(tokens.begin() + first, tokens.end(), kNoToken, &WordToken::id);
    tokens.erase(absorbed.begin(), absorbed.end());
    if (std::ssize(tokens) == first + 1 && tokens.back().id == whole &&
        vocabulary_.token(whole) == word) {
      merges_to_itself_[whole].store(true, std::memory_order_relaxed);
    }
  }

 private:
  void add_merges(const StringList& merges) {
    std::string joined;
    for (size_t i = 0; i < merges.size(); i += 2) {
      const std::string_view left = merges[i], right = merges[i + 1];
      const auto id_of = [&](std::string_view token) {
        const int32_t id = vocabulary_.find(token);
        if (id == kNoToken) {
          fail(R"(the merge of "{}" and "{}" needs "{}", which is not in the vocabulary)", left,
               right, token);
        }
        return id;
      };
      joined.assign(left).append(right.substr(std::min(prefix_.size(), right.size())));
      merges_.add({id_of(left), id_of(right), id_of(joined), static_cast<uint32_t>(i / 2)});
    }
  }

  void add_characters(std::string_view word, std::vector<WordToken>& tokens) const {
    // As in `tokenizers`, an unknown token waits for the next character that is known, even past
    // characters that are spelled as bytes.
    std::optional<TextSpan> unknown;
    const auto flush_unknown = [&] {
      if (unknown) tokens.push_back({unknown_->id(), *unknown});
      unknown.reset();
    };
    std::string affixed;
    for (size_t position = 0; position < word.size();) {
      const auto [code, size] = character_at(word, position);
      const TextSpan span{position, position + size};
      std::string_view key = word.substr(position, size);
      position += size;
      const std::string_view prefix = span.begin > 0 ? prefix_ : std::string_view();
      const std::string_view suffix = span.end == word.size() ? suffix_ : std::string_view();
      const bool bare = prefix.empty() && suffix.empty();
      if (!bare) key = affixed.assign(prefix).append(key).append(suffix);

      const int32_t id = bare && code < low_character_ids_.size() ? low_character_ids_[code]
                                                                  : vocabulary_.find(key);
      if (id != kNoToken) {
        flush_unknown();
        tokens.push_back({id, span});
      } else if (!byte_tokens_.spell(key, span, tokens) && unknown_) {
        if (!fuse_unknown_) flush_unknown();
        unknown = TextSpan{unknown.value_or(span).begin, span.end};
      }
    }
    flush_unknown();
  }

  const Vocabulary& vocabulary_;
  std::string prefix_, suffix_;
  bool fuse_unknown_, ignore_merges_;
  std::optional<UnknownToken> unknown_;  // Without it, unknown characters are dropped.
  ByteTokens byte_tokens_;
  std::array<int32_t, kByteOfCharacter.size()> low_character_ids_{};
  MergeTable merges_;
  // Most words are one token, but the merges need not arrive at it. Remembering the tokens at
  // which they did is a cache that takes no lock and never grows.
  mutable std::vector<std::atomic<bool>> merges_to_itself_;
};

}  // namespace

std::unique_ptr<WordModel> make_bpe(const TokenizerFile& file, const Vocabulary& vocabulary) {
  const Setting& model = file.root["model"];
  if (model["merges"].kind != Setting::Kind::list) fail("\"merges\": expected a list");
  if (const Setting* dropout = model.find("dropout"); dropout && dropout->number != 0) {
    fail("unsupported \"dropout\", which makes tokens random; set it to null");
  }
  return std::make_unique<Bpe>(model, file.merges, vocabulary);
}

}  // namespace ingot
