// What a plan assumes about its symbols.
//
// Each symbol has an example value. A question that algebra cannot settle is answered as the
// examples answer it, and the answer becomes a guard. A plan is valid wherever its guards hold.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/dim.h"

namespace ingot {

// Thrown while a graph is built, once something is known that would have changed its start.
// The caller builds it again, with `Facts::resolve`d shapes and the named inputs as constants.
struct Respecialise {
  std::vector<std::string> constant_inputs;
};

class Facts {
 public:
  struct Guard {
    enum class Kind { zero, not_zero, not_negative } kind;
    Dim value;
    bool holds(Bindings bindings) const;
    bool operator==(const Guard&) const = default;
  };

  Dim add_symbol(std::string name, int64_t example);
  // The examples are only guesses, so `require_equal` may change them.
  void allow_other_examples() { guessing_ = true; }

  Bindings examples() const { return examples_; }
  int64_t example(const Dim& dim) const { return dim.evaluate(examples_); }
  const std::vector<std::string>& names() const { return names_; }
  // For messages: the sizes in the example.
  std::string describe(const Shape& shape) const;

  // Whether a >= b follows from algebra and the guards so far. Adds no guard.
  bool provably_at_least(const Dim& a, const Dim& b) const;

  // These may add a guard, and all but `at_least` may throw Respecialise.
  bool at_least(const Dim& a, const Dim& b);
  bool equal(const Dim& a, const Dim& b);
  bool require_equal(const Dim& a, const Dim& b);  // `equal`, where false will be an error
  int64_t pin(const Dim& dim);                     // gives up the dimension's generality
  Dim min(const Dim& a, const Dim& b) { return at_least(b, a) ? a : b; }
  Dim max(const Dim& a, const Dim& b) { return at_least(a, b) ? a : b; }
  Dim floor_divide(const Dim& a, const Dim& b);

  // Ties the dimension's symbols to their examples from the next build on.
  void pin_for_next_build(const Dim& dim);
  // Replaces the symbols that were found to equal something else.
  Dim resolve(Dim dim) const;
  // Forgets the guards of an abandoned build, but not the equalities that it found.
  void restart();

  const std::vector<Guard>& guards() const { return guards_; }
  bool hold(Bindings bindings) const;

 private:
  struct Definition {
    int symbol;
    Dim value;
  };
  static std::optional<Definition> solve(const Dim& zero);
  void define(const Definition& definition);
  void add_guard(Guard guard);

  std::vector<std::string> names_;
  std::vector<int64_t> examples_;
  std::vector<Definition> definitions_;
  std::vector<Guard> guards_;
  bool guessing_ = false;
};

}  // namespace ingot
