// All that the ranks of a group need of a transport.
#pragma once

#include <cstddef>
#include <span>

namespace ingot {

// One transfer is under way at a time, and every rank starts the same ones in the same order.
// The rules are those of ingot_exchange in <ingot/c_group.h>.
class Exchange {
 public:
  virtual ~Exchange() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual void start_pass(std::span<const std::byte> to_next, std::span<std::byte> from_last) = 0;
  virtual void start_gather(std::span<const std::byte> own, std::byte* all) = 0;
  virtual void start_broadcast(std::span<std::byte> data, int root) = 0;
  // Moves the transfer on, and returns whether it is done. Fails if it never will be.
  virtual bool poll() = 0;
  // The last call. `failure` is null, or what the other ranks are to fail with at once.
  virtual void leave(const char* failure) = 0;
};

}  // namespace ingot
