// Reads a file, a pipe or standard input, by bytes or by lines.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace run_model {

class InputFile {
 public:
  static constexpr size_t kMaxLineBytes = size_t{256} << 20;

  // "-" is standard input.
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& name() const { return name_; }
  // Gives 0 only at the end. It does not mix with reading lines.
  size_t read_some(void* data, size_t size);

  // With its line feed, if it has one, and valid until the next call. Gives nothing at the end, or
  // unless `wait`, if the line has not arrived yet.
  std::optional<std::string_view> read_line(bool wait);
  // What has arrived after that line.
  std::string_view unread() const { return std::string_view(buffer_).substr(line_start_); }
  size_t line_number() const { return line_number_; }

  bool can_rewind() const { return start_offset_ >= 0; }
  void rewind();

 private:
  bool has_bytes_ready() const;
  std::string_view take_line(size_t end);

  std::string name_;
  int descriptor_;
  long start_offset_ = -1;
  std::string buffer_;
  size_t line_start_ = 0, searched_ = 0, line_number_ = 0;
  bool ended_ = false;
};

}  // namespace run_model
