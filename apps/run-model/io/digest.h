// A running 128-bit hash, which guards against accidents and not against forgery.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace run_model {

class Digest {
 public:
  Digest();
  ~Digest();

  void add(std::string_view bytes);
  void add_file(const std::filesystem::path& file);
  void add_row(std::string_view text, std::string_view id);
  std::string hexadecimal() const;  // of what has been added so far

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace run_model
