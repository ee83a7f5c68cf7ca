// Reads texts, and refuses files that only look like lines of text.
#include "io/text_source.h"

#include <algorithm>
#include <cctype>
#include <span>

#include <utf8proc.h>

#include "io/console.h"
#include "io/digest.h"
#include "io/tables.h"

namespace run_model {
namespace {

using namespace std::string_view_literals;

constexpr size_t kTextsAtOnce = 256;
constexpr size_t kBytesAtOnce = 4 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string with_pandas(std::string_view read) {
  return fmt::format(
      "python -c \"import pandas; pandas.{}.to_json('texts.jsonl', orient='records', "
      "lines=True)\", then pass --input texts.jsonl --text-field COLUMN",
      read);
}

void refuse_other_formats(const std::string& name, std::string_view extension,
                          std::string_view start) {
  const auto refuse_if =
      [&](std::string_view kind, std::initializer_list<std::string_view> extensions,
          std::initializer_list<std::string_view> signatures, std::string_view conversion) {
        if (std::ranges::count(extensions, extension) > 0 ||
            std::ranges::any_of(signatures, [&](auto bytes) { return start.starts_with(bytes); })) {
          fail("{}: expected UTF-8 lines or JSON Lines, found {}; convert it: {}", name, kind,
               conversion);
        }
      };
  refuse_if("CSV", {".csv"}, {}, with_pandas("read_csv('FILE', dtype=str, na_filter=False)"));
  refuse_if("a tab-separated table", {".tsv"}, {},
            with_pandas("read_table('FILE', dtype=str, na_filter=False)"));
  refuse_if("Parquet", {".parquet"}, {"PAR1\x15"}, with_pandas("read_parquet('FILE')"));
  refuse_if("Arrow", {".feather"}, {"ARROW1\0"sv}, with_pandas("read_feather('FILE')"));
  refuse_if("a spreadsheet or a zip archive", {".xlsx", ".xlsm", ".xls", ".ods"},
            {"PK\x03\x04", "\xD0\xCF\x11\xE0"}, with_pandas("read_excel('FILE')"));
  refuse_if("JSON", {".json"}, {},
            "jq -c '.[]' FILE > texts.jsonl (if it is JSON Lines already, pass --text-field)");
  refuse_if("gzip", {}, {"\x1F\x8B"}, "gunzip FILE");
  refuse_if("UTF-32", {}, {"\xFF\xFE\0\0"sv, "\0\0\xFE\xFF"sv}, "iconv -f UTF-32 -t UTF-8 FILE");
  refuse_if("UTF-16", {}, {"\xFF\xFE", "\xFE\xFF"}, "iconv -f UTF-16 -t UTF-8 FILE");
}

std::string extension_of(const Path& path) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = std::tolower(static_cast<unsigned char>(letter));
  return extension;
}

// Standard input has one if it was redirected from a file.
std::string extension_of_input(const std::string& input) {
  std::error_code unnamed;
  return extension_of(input == "-" ? read_symlink(Path("/proc/self/fd/0"), unnamed) : Path(input));
}

// Checks a line, and drops what is not its text.
std::string_view text_of(std::string_view line, bool is_first) {
  const bool is_whole_file = is_first && !line.ends_with('\n');
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (is_whole_file && line.find('\r') != std::string_view::npos) {
    fail("lines end in CR alone; convert them: tr '\\r' '\\n' < FILE");
  }
  if (line.find('\0') != std::string_view::npos) {
    fail("a NUL byte; if this is UTF-16, convert it: iconv -f UTF-16LE -t UTF-8 FILE");
  }
  require_utf8(line);
  return line;
}

}  // namespace

void require_utf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (utf8proc_ssize_t at = 0; at < std::ssize(text);) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes + at, std::ssize(text) - at, &character);
    if (size < 0) {
      fail("invalid UTF-8 at byte {}; convert other encodings, as with iconv -f CP1252 -t UTF-8",
           at + 1);
    }
    at += size;
  }
}

void report_cut(size_t cut, size_t total, std::string_view items) {
  if (cut > 0)
    report_warning(fmt::format("cut {} of {} {} to the length limit", cut, total, items));
}

TextSource::TextSource(const TextArguments& arguments, size_t batch_size)
    : arguments_(arguments), texts_at_once_(std::max(kTextsAtOnce, batch_size)) {
  Digest digest;
  if (!arguments.input) {
    if (arguments.texts.empty()) fail("no texts: give them as arguments, or with --input FILE");
    for (const std::string& text : arguments.texts) {
      within(fmt::format("text {}", ++total_), [&] { require_utf8(text); });
      digest.add_row(text, "");
    }
    digest_ = digest.hexadecimal();
    const Path first = arguments.texts[0];
    if (std::error_code absent; first.has_extension() && is_regular_file(first, absent)) {
      report_warning(fmt::format("\"{}\" is taken as a text; to read that file, pass it to --input",
                                 first.string()));
    }
    return;
  }
  const std::string extension = arguments.lines ? "" : extension_of_input(*arguments.input);
  is_json_ =
      arguments.text_field || arguments.id_field || extension == ".jsonl" || extension == ".ndjson";
  may_be_table_ = !arguments.lines && extension != ".txt";
  file_.emplace(*arguments.input);
  if (!(is_json_ && extension == ".json")) refuse_other_formats(file_->name(), extension, "");
  if (!file_->can_rewind()) return;
  for (; const std::optional<Record> record = read_record(true); ++total_) {
    digest.add_row(record->text, record->id);
  }
  digest_ = digest.hexadecimal();
  file_->rewind();
}

const TextBatch* TextSource::next() { return read_batch(SIZE_MAX, false); }

TextBatch* TextSource::next_full(size_t most) { return read_batch(most, true); }

TextBatch* TextSource::read_batch(size_t most, bool waits_for_all) {
  batch_.first += batch_.texts.size();
  batch_.texts.clear();
  batch_.ids.clear();
  if (!file_) {
    const size_t first = batch_.first, count = std::min(most, total_ - first);
    const auto texts = std::span(arguments_.texts).subspan(first, count);
    batch_ = {{texts.begin(), texts.end()},
              std::vector<std::string>(count),
              first,
              first == 0 ? "the arguments" : fmt::format("the arguments after text {}", first)};
    return count == 0 ? nullptr : &batch_;
  }
  most = std::min(most, texts_at_once_);
  const size_t first_line = file_->line_number() + 1;
  for (size_t bytes = 0; bytes < kBytesAtOnce && batch_.texts.size() < most;) {
    std::optional<Record> record = read_record(waits_for_all || batch_.texts.empty());
    if (!record) break;
    bytes += record->text.size() + record->id.size();
    batch_.texts.push_back(std::move(record->text));
    batch_.ids.push_back(std::move(record->id));
  }
  const bool may_be_json = !is_json_ && !arguments_.lines;
  if (may_be_json && batch_.first == 0 && !batch_.texts.empty() &&
      is_json_object(batch_.texts[0])) {
    report_warning(
        fmt::format("{}: each whole line is taken as a text; for JSON Lines, pass --text-field",
                    file_->name()));
  }
  batch_.origin =
      fmt::format("{}: lines {} to {}", file_->name(), first_line, file_->line_number());
  return batch_.texts.empty() ? nullptr : &batch_;
}

void TextSource::refuse_table(std::string_view first_line) const {
  constexpr size_t kBytesToJudge = 1 << 16;
  if (first_line.starts_with(kByteOrderMark)) first_line.remove_prefix(kByteOrderMark.size());
  if (first_line.size() > kBytesToJudge || first_line.starts_with('{')) return;
  const std::string start =
      std::string(first_line).append(file_->unread().substr(0, kBytesToJudge));
  const std::optional<char> delimiter = table_delimiter(start, start.size() < kBytesToJudge / 2);
  if (!delimiter) return;
  fail(
      "{}: expected UTF-8 lines or JSON Lines, found what looks like {}; if each whole line is a "
      "text, pass --lines, or else convert it: {}",
      file_->name(), delimiter == '\t' ? "a tab-separated table" : "CSV",
      with_pandas(fmt::format("read_csv('FILE', sep='{}', dtype=str, na_filter=False)",
                              delimiter == '\t' ? "\\t" : std::string(1, *delimiter))));
}

std::optional<Record> TextSource::read_record(bool wait) {
  while (const std::optional<std::string_view> line = file_->read_line(wait)) {
    const bool is_first = file_->line_number() == 1;
    if (is_first) refuse_other_formats(file_->name(), "", *line);
    if (is_first && may_be_table_) refuse_table(*line);
    // An editor saves an empty file as a byte-order mark alone.
    if (*line == kByteOrderMark) continue;
    try {
      const std::string_view text = text_of(*line, is_first);
      if (!is_json_) return Record{std::string(text)};
      if (text.find_first_not_of(" \t\r") == std::string_view::npos) continue;
      if (is_first && text.starts_with('[')) {
        fail("expected an object, found a JSON array; convert it: jq -c '.[]' FILE > texts.jsonl");
      }
      return parse_record(text, arguments_.text_field.value_or("text"), arguments_.id_field);
    } catch (const ingot::Error& error) {
      fail("{}: line {}: {}", file_->name(), file_->line_number(), error.what());
    }
  }
  return std::nullopt;
}

}  // namespace run_model
