// TEXTS, from arguments, plain lines or JSON Lines, a bounded batch at a time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arguments.h"
#include "io/input_file.h"
#include "io/json.h"

namespace run_model {

struct TextBatch {
  std::vector<std::string> texts, ids;  // an id is JSON, or empty
  size_t first = 0;                     // how many texts came before
  std::string origin;                   // for messages: the file and the lines
};

class TextSource {
 public:
  // Checks all of a regular file first, so that a bad line comes before any result.
  explicit TextSource(const TextArguments& arguments, size_t batch_size = 0);

  // Waits for one text, and adds those that have arrived. Null at the end.
  const TextBatch* next();
  // Up to `most` texts. It waits for them, so a batch does not depend on when they arrive.
  TextBatch* next_full(size_t most);
  size_t total() const { return total_; }  // 0 if it is not known
  // Of all the texts and their ids, unless they come from a pipe.
  const std::optional<std::string>& digest() const { return digest_; }

 private:
  TextBatch* read_batch(size_t most, bool waits_for_all);
  std::optional<Record> read_record(bool wait);
  void refuse_table(std::string_view first_line) const;

  const TextArguments& arguments_;
  std::optional<InputFile> file_;
  bool is_json_ = false, may_be_table_ = false;
  size_t texts_at_once_, total_ = 0;
  std::optional<std::string> digest_;
  TextBatch batch_;
};

void require_utf8(std::string_view text);
// Warns, unless `cut` is 0.
void report_cut(size_t cut, size_t total, std::string_view items);

}  // namespace run_model
