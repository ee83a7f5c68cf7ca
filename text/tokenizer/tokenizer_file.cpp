// Parses tokenizer.json in one pass, without building a tree for the vocabulary and the merges.
#include "text/tokenizer/tokenizer_file.h"

#include <nlohmann/json.hpp>

#include "runtime/error.h"

namespace ingot {
namespace {

using Kind = Setting::Kind;

constexpr size_t kMaxFileSize = size_t{1} << 30;
constexpr size_t kMaxDepth = 64;
// Outside the vocabulary and the merges. A value takes a hundred bytes, and members are searched.
constexpr size_t kMaxValues = size_t{1} << 21, kMaxMembers = size_t{1} << 16;
constexpr size_t kLongestItemName = 15;  // Such a copy allocates nothing.

// `tokenizers` reads a decimal as its digits over a power of ten, which rounds twice. The last
// place of a score decides between equally good splits of a word, so we must round as it does.
double round_as_reference(std::string_view decimal, double nearest) {
  constexpr size_t kMaxDigits = 19;  // As many as always fit in 64 bits.
  const bool negative = decimal.starts_with('-');
  decimal.remove_prefix(negative);
  if (decimal.size() > kMaxDigits + 1) return nearest;
  uint64_t digits = 0;
  double divisor = 0;
  for (const char symbol : decimal) {
    if (symbol == '.') {
      divisor = 1;
    } else if (symbol >= '0' && symbol <= '9') {
      digits = digits * 10 + (symbol - '0');
      divisor *= 10;
    } else {
      return nearest;
    }
  }
  return divisor == 0 ? nearest : static_cast<double>(digits) / (negative ? -divisor : divisor);
}

// Receives nlohmann's SAX events.
class Reader {
 public:
  explicit Reader(TokenizerFile& file) : file_(file) {}

  bool null() { return add(Kind::null); }
  bool boolean(bool value) { return add(Kind::boolean, value); }
  bool number_integer(int64_t value) { return number(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& text) {
    return number(round_as_reference(text, value));
  }
  bool binary(const nlohmann::json::binary_t&) { return false; }
  bool start_object(size_t) { return open(Kind::object); }
  bool end_object() { return close(); }

  bool key(const std::string& text) {
    if (table_ == Table::ids) {
      file_.tokens.push_back(text);
    } else {
      key_ = text;
    }
    return true;
  }

  bool string(const std::string& text) {
    if (table_ == Table::scores && pair_size_ == 0) {
      file_.tokens.push_back(text);
      ++*pair_size_;
    } else if (table_ == Table::merges && pair_size_) {
      file_.merges.push_back(text);
      ++*pair_size_;
    } else if (table_ == Table::merges) {
      add_merge_line(text);
    } else {
      add(Kind::string, 0, text);
    }
    return true;
  }

  bool start_array(size_t) {
    if (pair_size_ || (table_ != Table::scores && table_ != Table::merges)) return open(Kind::list);
    pair_size_ = 0;
    return true;
  }

  bool end_array() {
    if (!pair_size_) return close();
    if (pair_size_ != 2) refuse_entry();
    pair_size_.reset();
    return true;
  }

  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) {
    // Between the library's own prefix and its quotation of the input, which may be any bytes.
    std::string_view message = error.what();
    message.remove_prefix(message.find(' ') + 1);
    fail("not valid JSON: {}", message.substr(0, message.find("; last read")));
  }

 private:
  enum class Table { none, ids, scores, merges };

  [[noreturn]] void refuse_entry() const {
    if (table_ == Table::merges) fail(R"("merges": expected "left right" or ["left", "right"])");
    fail(R"("vocab": expected {} in each entry)",
         table_ == Table::ids ? "an id" : "[token, score]");
  }

  bool number(double value) {
    if (table_ == Table::ids) {
      file_.ids.push_back(to_token_id(value));
    } else if (table_ == Table::scores && pair_size_ == 1) {
      file_.ids.push_back(to_token_id(static_cast<double>(file_.ids.size())));
      file_.scores.push_back(value);
      ++*pair_size_;
    } else {
      add(Kind::number, value);
    }
    return true;
  }

  void add_merge_line(std::string_view line) {
    if (line.starts_with("#version")) return;
    const size_t space = line.find(' ');
    if (space == std::string_view::npos || space != line.rfind(' ')) refuse_entry();
    file_.merges.push_back(line.substr(0, space));
    file_.merges.push_back(line.substr(space + 1));
  }

  bool add(Kind kind, double number = 0, const std::string& text = {}) {
    if (table_ != Table::none) refuse_entry();
    if (open_.empty()) {
      file_.root = {kind, "tokenizer", number, text};
    } else {
      Setting& parent = *open_.back();
      const bool in_list = parent.kind == Kind::list;
      if (++values_ > kMaxValues) fail("its settings are over the limit of {} values", kMaxValues);
      if (!in_list && parent.children.size() == kMaxMembers) {
        fail("\"{}\" is over the limit of {} members", parent.name, kMaxMembers);
      }
      parent.children.push_back(
          {kind, in_list ? parent.name.substr(0, kLongestItemName) : key_, number, text});
    }
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() == kMaxDepth) fail("nested more than {} deep", kMaxDepth);
    add(kind);
    open_.push_back(open_.empty() ? &file_.root : &open_.back()->children.back());
    if (open_.size() != 3 || open_[1]->name != "model") return true;
    if (open_[2]->name == "vocab") {
      if (!file_.ids.empty()) fail(R"("vocab" is given twice)");
      table_ = kind == Kind::list ? Table::scores : Table::ids;
    } else if (open_[2]->name == "merges" && kind == Kind::list) {
      table_ = Table::merges;
    }
    return true;
  }

  bool close() {
    table_ = Table::none;
    open_.pop_back();
    return true;
  }

  TokenizerFile& file_;
  std::vector<Setting*> open_;
  std::string key_;
  size_t values_ = 0;
  Table table_ = Table::none;
  std::optional<int> pair_size_;  // Set inside a table's entry that is a list.
};

}  // namespace

TokenizerFile parse_tokenizer_file(std::string_view json) {
  if (json.size() > kMaxFileSize) fail("has {} bytes; the limit is {}", json.size(), kMaxFileSize);
  TokenizerFile file;
  Reader reader(file);
  nlohmann::json::sax_parse(json.data(), json.data() + json.size(), &reader);
  return file;
}

}  // namespace ingot
