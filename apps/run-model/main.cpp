// run-model: runs one command, and turns a failure into one message and status 2.
#include <new>

#include "arguments.h"
#include "io/console.h"

int main(int count, char** words) {
  using namespace run_model;
  try {
    start_messages();
    const Status status = parse_command_line(count, words)();
    flush_results();
    return status;
  } catch (const std::bad_alloc&) {
    report_error("out of memory");
  } catch (const std::exception& error) {
    report_error(error.what());
  }
  return kBadInput;
}
