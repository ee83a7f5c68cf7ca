// Symbolic sizes: integer polynomials in a normal form, so that equal ones compare equal.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/error.h"

namespace ingot {

struct SizeOverflow : Error {
  using Error::Error;
};

// The value of each symbol, by its number.
using Bindings = std::span<const int64_t>;

class Dim {
 public:
  static constexpr int kMaxSymbols = 255;
  // The symbols of a product, each as its number plus one, largest first, then zeros.
  using Monomial = std::array<uint8_t, 16>;
  struct Term {
    Monomial symbols;
    int64_t coefficient;
    bool operator==(const Term&) const = default;
  };

  Dim(int64_t constant = 0) : constant_(constant) {}
  static Dim symbol(int number);

  bool is_constant() const { return terms_.empty(); }
  int64_t constant_term() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  std::vector<int> symbols() const;

  int64_t evaluate(Bindings bindings) const;  // allocates nothing
  Dim substitute(int symbol, const Dim& replacement) const;
  std::string to_string(std::span<const std::string> names = {}) const;

  // All arithmetic throws SizeOverflow where 64 bits are too few.
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  Dim operator-() const { return *this * -1; }
  // Whether the two are the same polynomial. Facts decides what depends on the symbols' values.
  bool operator==(const Dim&) const = default;

  struct Division;
  // Long division of polynomials: *this == quotient * divisor + remainder.
  Division divide(const Dim& divisor) const;
  std::optional<Dim> divide_exactly(const Dim& divisor) const;

 private:
  static Dim of_term(const Term& term);
  Term leading_term() const;

  int64_t constant_;
  std::vector<Term> terms_;  // largest monomial first
};

struct Dim::Division {
  Dim quotient, remainder;
};

using Shape = std::vector<Dim>;

Dim product(std::span<const Dim> dims);
Shape dense_strides(const Shape& shape);
std::vector<int64_t> evaluate(const Shape& shape, Bindings bindings);
std::string to_string(const Shape& shape, std::span<const std::string> names = {});

}  // namespace ingot
