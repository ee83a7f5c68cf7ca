// Answers questions about sizes, and keeps the guards that the answers rest on.
#include "runtime/facts.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/tensor.h"

namespace ingot {
namespace {

using Kind = Facts::Guard::Kind;

// Symbols are sizes, so they are never negative.
bool plainly_not_negative(const Dim& dim) {
  return dim.constant_term() >= 0 &&
         std::ranges::all_of(dim.terms(), [](const auto& term) { return term.coefficient > 0; });
}

int64_t floor_of_ratio(int64_t a, int64_t b) {
  if (b == 0) fail("a size is divided by zero");
  if (b == -1) return (-Dim(a)).constant_term();
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

}  // namespace

bool Facts::Guard::holds(Bindings bindings) const {
  const int64_t number = value.evaluate(bindings);
  return kind == Kind::zero ? number == 0 : kind == Kind::not_zero ? number != 0 : number >= 0;
}

Dim Facts::add_symbol(std::string name, int64_t example) {
  if (names_.size() == Dim::kMaxSymbols) return example;
  names_.push_back(std::move(name));
  examples_.push_back(example);
  return Dim::symbol(static_cast<int>(names_.size()) - 1);
}

std::string Facts::describe(const Shape& shape) const {
  return to_string(evaluate(shape, examples_));
}

bool Facts::provably_at_least(const Dim& a, const Dim& b) const {
  if (a.is_constant() && b.is_constant()) return a.constant_term() >= b.constant_term();
  const Dim excess = a - b;
  if (plainly_not_negative(excess)) return true;
  return std::ranges::any_of(guards_, [&](const Guard& guard) {
    // A guard with a huge constant would only overflow the subtraction.
    return guard.kind == Kind::not_negative && guard.value.constant_term() <= kMaxElements &&
           plainly_not_negative(excess - guard.value);
  });
}

bool Facts::at_least(const Dim& a, const Dim& b) {
  const bool answer = example(a) >= example(b);
  // Graphs write "no limit" as an extreme integer, which no size comes near.
  const auto is_extreme = [](const Dim& x) {
    return x.is_constant() &&
           (x.constant_term() > INT64_MAX / 2 || x.constant_term() < INT64_MIN / 2);
  };
  if ((a.is_constant() && b.is_constant()) || is_extreme(a) || is_extreme(b)) return answer;
  const Dim excess = answer ? a - b : b - a - 1;
  if (!provably_at_least(excess, 0)) add_guard({Kind::not_negative, excess});
  return answer;
}

bool Facts::equal(const Dim& a, const Dim& b) {
  if (a == b || (a.is_constant() && b.is_constant())) return a == b;
  const Dim difference = a - b;
  if (example(difference) != 0) {
    if (!provably_at_least(difference, 1) && !provably_at_least(-difference, 1)) {
      add_guard({Kind::not_zero, difference});
    }
    return false;
  }
  if (const auto definition = solve(difference)) {
    define(*definition);
    throw Respecialise{};
  }
  add_guard({Kind::zero, difference});
  return true;
}

bool Facts::require_equal(const Dim& a, const Dim& b) {
  if (guessing_ && example(a) != example(b)) {
    if (const auto definition = solve(a - b); definition && example(definition->value) >= 0) {
      define(*definition);
      throw Respecialise{};
    }
  }
  return equal(a, b);
}

int64_t Facts::pin(const Dim& dim) {
  if (dim.is_constant()) return dim.constant_term();
  pin_for_next_build(dim);
  throw Respecialise{};
}

Dim Facts::floor_divide(const Dim& a, const Dim& b) {
  if (const auto exact = a.divide_exactly(b)) return *exact;
  const int64_t divisor = pin(b);
  const auto [quotient, remainder] = a.divide(divisor);
  return quotient + floor_of_ratio(pin(remainder), divisor);
}

void Facts::pin_for_next_build(const Dim& dim) {
  for (const int symbol : resolve(dim).symbols()) define({symbol, examples_[symbol]});
}

// Prefers T = P + S to S = T - P, and otherwise defines the latest symbol.
std::optional<Facts::Definition> Facts::solve(const Dim& zero) {
  std::optional<Definition> best;
  for (const int symbol : zero.symbols()) {
    const Dim rest = zero.substitute(symbol, 0);
    const auto coefficient = (zero - rest).divide_exactly(Dim::symbol(symbol));
    if (!coefficient->is_constant()) continue;
    const auto value = (-rest).divide_exactly(*coefficient);
    if (!value) continue;
    if (plainly_not_negative(*value)) return Definition{symbol, *value};
    if (!best) best = Definition{symbol, *value};
  }
  return best;
}

void Facts::define(const Definition& definition) {
  definitions_.push_back(definition);
  for (const Definition& known : definitions_) {
    examples_[known.symbol] = example(resolve(known.value));
  }
  add_guard({Kind::zero, Dim::symbol(definition.symbol) - definition.value});
}

Dim Facts::resolve(Dim dim) const {
  for (const Definition& known : definitions_) dim = dim.substitute(known.symbol, known.value);
  return dim;
}

void Facts::restart() {
  guards_.clear();
  for (const Definition& known : definitions_) {
    add_guard({Kind::zero, Dim::symbol(known.symbol) - known.value});
  }
}

void Facts::add_guard(Guard guard) {
  constexpr size_t kMaxGuards = 1024;  // each question goes through all of them
  if (std::ranges::count(guards_, guard) > 0) return;
  // An unrolled loop asks for one more position at each step.
  std::erase_if(guards_, [&](const Guard& weaker) {
    return guard.kind == Kind::not_negative && weaker.kind == Kind::not_negative &&
           weaker.value.terms() == guard.value.terms() &&
           weaker.value.constant_term() > guard.value.constant_term();
  });
  if (guards_.size() == kMaxGuards) {
    fail("the graph's conditions on sizes are over the limit of {}", kMaxGuards);
  }
  guards_.push_back(std::move(guard));
}

bool Facts::hold(Bindings bindings) const {
  return std::ranges::all_of(guards_, [&](const Guard& guard) { return guard.holds(bindings); });
}

}  // namespace ingot
