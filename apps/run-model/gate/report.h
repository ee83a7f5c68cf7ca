// Counts the cases of a check, prints their faults, and writes them for a CI server.
#pragma once

#include <string>
#include <vector>

#include "arguments.h"
#include "io/output_file.h"

namespace run_model {

using Faults = std::vector<std::string>;

class Report {
 public:
  // A case without faults has passed. `group` is its file or folder.
  void add(const std::string& group, const std::string& name, const Faults& faults);
  // For cases that bad input kept from running.
  void refuse(const std::string& group, const std::vector<std::string>& names,
              std::string_view message);

  void print_summary() const;
  void write_junit(OutputFile& file) const;
  Status status() const;

 private:
  enum class Outcome { passed, differed, refused };
  struct Case {
    std::string group, name;
    Outcome outcome;
    Faults faults;
  };

  size_t count(Outcome outcome) const;

  std::vector<Case> cases_;
  size_t refusals_ = 0;
};

}  // namespace run_model
