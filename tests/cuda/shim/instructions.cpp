// Matrix fragments and asynchronous copies, on the host.
#include "tests/cuda/shim/instructions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "tests/cuda/shim/threads.h"

namespace shim {

float widen(uint16_t half) {
  // The compiler's conversion is a library call, which would be most of a test's time.
  static const std::vector<float> kSingles = [] {
    std::vector<float> singles(1 << 16);
    for (size_t bits = 0; bits < singles.size(); ++bits) {
      singles[bits] = std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
    }
    return singles;
  }();
  return kSingles[half];
}

uint16_t narrow(float single) { return std::bit_cast<uint16_t>(static_cast<_Float16>(single)); }

}  // namespace shim

namespace ingot::cuda {
namespace {

constexpr size_t kCopyBytes = 16;

void require_aligned(const void* address) {
  shim::require(reinterpret_cast<uintptr_t>(address) % kCopyBytes == 0, "a misaligned address");
}

void load_fragments(uint32_t (&to)[4], const void* row, bool transposed) {
  require_aligned(row);
  std::array<uint16_t, 8> own{};
  std::memcpy(own.data(), row, sizeof own);
  const auto rows = shim::share_with_warp(own);
  const int g = shim::lane() / 4, t = shim::lane() % 4 * 2;
  for (int matrix = 0; matrix < 4; ++matrix) {
    const auto at = [&](int i) -> uint32_t {
      return transposed ? rows[matrix * 8 + t + i][g] : rows[matrix * 8 + g][t + i];
    };
    to[matrix] = at(0) | at(1) << 16;
  }
}

}  // namespace

void await_inputs() { shim::block().has_awaited = true; }

float fast_exp2(float x) { return x < -126 ? 0 : std::exp2(x); }

void* dynamic_shared_memory() { return shim::block().shared_memory.get(); }

// The bytes are NaN until the copy is waited for.
void start_copy(void* shared, const void* global, bool present) {
  require_aligned(shared);
  if (present) require_aligned(global);
  std::memset(shared, shim::kPoison, kCopyBytes);
  shim::pending_copies().push_back({shared, present ? global : nullptr});
}

void finish_copies() {
  static constexpr std::array<char, kCopyBytes> kZeros{};
  for (const auto& [to, from] : shim::pending_copies()) {
    std::memcpy(to, from == nullptr ? kZeros.data() : from, kCopyBytes);
  }
  shim::pending_copies().clear();
}

void load_matrices(uint32_t (&to)[4], const void* row) { load_fragments(to, row, false); }
void load_transposed_matrices(uint32_t (&to)[4], const void* row) { load_fragments(to, row, true); }

void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  struct Fragments {
    float a[2][4];  // by row, g or g + 8, then by depth: t, t + 1, t + 8, t + 9
    float b[4];
  } own{};
  for (int k = 0; k < 4; ++k) {
    const auto half = [&](uint32_t pair) { return shim::widen(pair >> k % 2 * 16); };
    own.a[0][k] = half(a[k / 2 * 2]);
    own.a[1][k] = half(a[k / 2 * 2 + 1]);
    own.b[k] = half(k < 2 ? b0 : b1);
  }
  const auto lanes = shim::share_with_warp(own);
  const int g = shim::lane() / 4, t = shim::lane() % 4 * 2;
  for (int i = 0; i < 4; ++i) {
    for (int part = 0; part < 4; ++part) {
      const float* row = lanes[g * 4 + part].a[i / 2];
      const float* column = lanes[(t + i % 2) * 4 + part].b;
      sums[i] += row[0] * column[0] + row[1] * column[1] + row[2] * column[2] + row[3] * column[3];
    }
  }
}

}  // namespace ingot::cuda
