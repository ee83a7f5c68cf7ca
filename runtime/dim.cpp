// Polynomial arithmetic on sizes.
#include "runtime/dim.h"

#include <algorithm>
#include <functional>

#include "runtime/error.h"

namespace ingot {
namespace {

using Monomial = Dim::Monomial;
constexpr size_t kMaxTerms = 256;

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    throw SizeOverflow(std::format("size {} + {} overflows", a, b));
  return sum;
}

int64_t checked_product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result))
    throw SizeOverflow(std::format("size {} * {} overflows", a, b));
  return result;
}

std::span<const uint8_t> factors(const Monomial& monomial) {
  return {monomial.begin(), std::ranges::find(monomial, 0)};
}

Monomial multiply(const Monomial& a, const Monomial& b) {
  Monomial result{};
  if (factors(a).size() + factors(b).size() > result.size()) {
    fail("a size is a product of more than {} dimensions", result.size());
  }
  std::ranges::merge(factors(a), factors(b), result.begin(), std::greater{});
  return result;
}

std::optional<Monomial> divide_monomial(const Monomial& a, const Monomial& b) {
  if (!std::ranges::includes(factors(a), factors(b), std::greater{})) return std::nullopt;
  Monomial result{};
  std::ranges::set_difference(factors(a), factors(b), result.begin(), std::greater{});
  return result;
}

}  // namespace

Dim Dim::symbol(int number) { return of_term({{static_cast<uint8_t>(number + 1)}, 1}); }

Dim Dim::of_term(const Term& term) {
  if (term.symbols[0] == 0 || term.coefficient == 0) return term.coefficient;
  Dim dim;
  dim.terms_.push_back(term);
  return dim;
}

Dim::Term Dim::leading_term() const { return is_constant() ? Term{{}, constant_} : terms_[0]; }

std::vector<int> Dim::symbols() const {
  std::vector<int> numbers;
  for (const Term& term : terms_) {
    for (const uint8_t factor : factors(term.symbols)) {
      if (std::ranges::count(numbers, factor - 1) == 0) numbers.push_back(factor - 1);
    }
  }
  return numbers;
}

int64_t Dim::evaluate(Bindings bindings) const {
  int64_t sum = constant_;
  for (const Term& term : terms_) {
    int64_t value = term.coefficient;
    for (const uint8_t factor : factors(term.symbols)) {
      value = checked_product(value, bindings[factor - 1]);
    }
    sum = checked_sum(sum, value);
  }
  return sum;
}

Dim Dim::substitute(int number, const Dim& replacement) const {
  Dim sum = constant_;
  for (const Term& term : terms_) {
    Dim value = term.coefficient;
    for (const uint8_t factor : factors(term.symbols)) {
      value = value * (factor - 1 == number ? replacement : symbol(factor - 1));
    }
    sum = sum + value;
  }
  return sum;
}

std::string Dim::to_string(std::span<const std::string> names) const {
  std::string text;
  const auto append = [&](const std::string& term) {
    text += text.empty() ? term : term[0] == '-' ? " - " + term.substr(1) : " + " + term;
  };
  for (const Term& term : terms_) {
    std::string product = term.coefficient == 1 ? "" : std::to_string(term.coefficient);
    for (const uint8_t factor : factors(term.symbols)) {
      if (!product.empty()) product += '*';
      product += factor <= names.size() ? names[factor - 1] : "s" + std::to_string(factor - 1);
    }
    append(product);
  }
  if (constant_ != 0 || text.empty()) append(std::to_string(constant_));
  return text;
}

Dim operator+(const Dim& a, const Dim& b) {
  Dim sum = a;
  sum.constant_ = checked_sum(a.constant_, b.constant_);
  for (const Dim::Term& term : b.terms_) {
    const auto place =
        std::ranges::lower_bound(sum.terms_, term.symbols, std::greater{}, &Dim::Term::symbols);
    if (place == sum.terms_.end() || place->symbols != term.symbols) {
      sum.terms_.insert(place, term);
      continue;
    }
    place->coefficient = checked_sum(place->coefficient, term.coefficient);
    if (place->coefficient == 0) sum.terms_.erase(place);
  }
  if (sum.terms_.size() > kMaxTerms) fail("a size has more than {} terms", kMaxTerms);
  return sum;
}

Dim operator*(const Dim& a, const Dim& b) {
  Dim sum = checked_product(a.constant_, b.constant_);
  const auto add_product = [&](const Dim::Term& x, const Dim::Term& y) {
    if (x.coefficient == 0 || y.coefficient == 0) return;
    sum = sum + Dim::of_term({multiply(x.symbols, y.symbols),
                              checked_product(x.coefficient, y.coefficient)});
  };
  for (const Dim::Term& x : a.terms_) {
    add_product(x, {{}, b.constant_});
    for (const Dim::Term& y : b.terms_) add_product(x, y);
  }
  for (const Dim::Term& y : b.terms_) add_product({{}, a.constant_}, y);
  return sum;
}

Dim::Division Dim::divide(const Dim& divisor) const {
  if (divisor == 0) return {0, *this};
  const Term lead = divisor.leading_term();
  Division result;
  for (Dim rest = *this; rest != 0;) {
    const Term term = rest.leading_term();
    const auto symbols = divide_monomial(term.symbols, lead.symbols);
    const int64_t times = lead.coefficient == -1 ? checked_product(term.coefficient, -1)
                                                 : term.coefficient / lead.coefficient;
    if (symbols && times != 0) {
      const Dim step = of_term({*symbols, times});
      result.quotient = result.quotient + step;
      rest = rest - step * divisor;
    } else {
      result.remainder = result.remainder + of_term(term);
      rest = rest - of_term(term);
    }
  }
  return result;
}

std::optional<Dim> Dim::divide_exactly(const Dim& divisor) const {
  Division division = divide(divisor);
  if (divisor == 0 || division.remainder != 0) return std::nullopt;
  return std::move(division.quotient);
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

std::vector<int64_t> evaluate(const Shape& shape, Bindings bindings) {
  std::vector<int64_t> sizes;
  sizes.reserve(shape.size());
  for (const Dim& dim : shape) sizes.push_back(dim.evaluate(bindings));
  return sizes;
}

std::string to_string(const Shape& shape, std::span<const std::string> names) {
  std::string text;
  for (const Dim& dim : shape) text += (text.empty() ? "" : ", ") + dim.to_string(names);
  return "[" + text + "]";
}

}  // namespace ingot
