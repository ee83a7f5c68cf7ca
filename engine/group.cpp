// Holds meetings, and waits for transfers without keeping a core from those who need it.
#include "engine/group.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "ops/cpu/digest.h"
#include "runtime/cancellation.h"
#include "runtime/error.h"
#include "runtime/os/core_claim.h"

namespace ingot {
namespace {

// What another rank, or the transport, said. It needs no rank's number added.
struct ExchangeFailure : Error {
  using Error::Error;
};

// Call it in a `catch` block.
std::string message_of_exception() {
  try {
    throw;
  } catch (const Cancelled&) {
    return "cancelled";
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  }
}

template <class T>
std::span<const T> gather_values(Group& group, const T& own) {
  const std::span all = group.gather(std::as_bytes(std::span(&own, 1)));
  return {reinterpret_cast<const T*>(all.data()), all.size() / sizeof(T)};
}

}  // namespace

Terms& Terms::add_bytes(std::span<const std::byte> bytes) {
  const std::array both{hash_, cpu::digest_of(bytes)[0]};
  hash_ = cpu::digest_of(std::as_bytes(std::span(both)))[0];
  return *this;
}

Group::Group(std::unique_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {
  leaving_on_failure([&] {
    const CoreClaim own = CoreClaim::of_this_process();
    const std::span all = gather_values(*this, own);
    ranks_on_host_ = claims_on_host(own, all);
    threads_ = fair_threads(own, all);
  });
}

Group::~Group() {
  if (!is_broken()) exchange_->leave(nullptr);
}

void Group::call(const std::function<void()>& work) {
  if (in_call_) return work();
  if (is_broken()) throw Error(*failure_);
  const std::unique_ptr<bool, void (*)(bool*)> until_done(&in_call_, [](bool* in) { *in = false; });
  in_call_ = true;
  all_have_failed_ = false;
  try {
    work();
  } catch (const Cancelled&) {
    if (!is_broken() && !all_have_failed_) meet(State::cancelled, {}, 0);
    throw;
  } catch (...) {
    report(message_of_exception());
    throw;
  }
  meet(State::ready, {}, 0);  // another rank may yet fail
}

void Group::report(const std::string& failure) {
  if (!is_broken() && !all_have_failed_) meet(State::failed, {}, 0, failure);
}

int64_t Group::least(const Terms& terms, int64_t value) { return meet(State::ready, terms, value); }

void Group::together(const Terms& terms, const std::function<void()>& work) {
  meet(State::ready, terms, 0);
  leaving_on_failure(work);
}

// A rank that comes ready throws the first failure. One that has failed has its own to throw.
int64_t Group::meet(State state, const Terms& terms, int64_t value, const std::string& message) {
  struct Note {
    State state;
    uint64_t terms;
    int64_t value;
    size_t message_size;
  };
  std::optional<std::string> failure;
  bool cancelled = false;
  leaving_on_failure([&] {
    const std::span notes = gather_values(*this, Note{state, terms.hash(), value, message.size()});
    const auto first = [&](const auto& test) {
      return static_cast<int>(std::ranges::find_if(notes, test) - notes.begin());
    };
    value = std::ranges::min(notes, {}, &Note::value).value;
    const int failed = first([](const Note& note) { return note.state != State::ready; });
    const int differs = first([&](const Note& note) { return note.terms != notes[0].terms; });
    if (failed < size()) {
      cancelled = notes[failed].state == State::cancelled;
      std::string text = message;
      text.resize(notes[failed].message_size);
      broadcast(std::as_writable_bytes(std::span(text)), failed);
      failure = std::format("rank {}: {}", failed, text);
    } else if (differs < size()) {
      failure = std::format(
          "ranks 0 and {} differ: all must make the same calls, with the same model, options and "
          "texts",
          differs);
    }
  });
  all_have_failed_ = failure.has_value();
  if (!failure || state != State::ready) return value;
  if (cancelled) throw Cancelled{};
  throw Error(*failure);
}

void Group::leaving_on_failure(const std::function<void()>& work) {
  if (is_broken()) throw Error(*failure_);
  const auto leave = [&](std::string message) {
    if (is_broken()) return;
    exchange_->leave(failure_.emplace(std::move(message)).c_str());
    // A transfer cannot always be called off, so its memory is forgotten and never unmapped.
    std::construct_at(&buffers_);
  };
  try {
    work();
  } catch (const ExchangeFailure& failure) {
    leave(failure.what());
    throw;
  } catch (const Error& error) {
    leave(std::format("rank {}: {}", rank(), error.what()));
    throw Error(*failure_);  // this rank may be the only one left to tell
  } catch (...) {
    leave(std::format("rank {}: {}", rank(), message_of_exception()));
    throw;
  }
}

std::span<std::byte> Group::gather(std::span<const std::byte> own) {
  auto& [out, in] = buffers_;
  out.reserve(own.size());
  in.reserve(own.size() * size());
  std::ranges::copy(own, out.data());
  exchange_->start_gather({out.data(), own.size()}, in.data());
  wait();
  return {in.data(), own.size() * size()};
}

void Group::broadcast(std::span<std::byte> data, int root) {
  constexpr size_t kAtOnce = 4 << 20;
  PageBuffer& buffer = buffers_.front();
  for (size_t at = 0; at < data.size(); at += kAtOnce) {
    const std::span part = data.subspan(at, std::min(kAtOnce, data.size() - at));
    buffer.reserve(part.size());
    if (rank() == root) std::ranges::copy(part, buffer.data());
    exchange_->start_broadcast({buffer.data(), part.size()}, root);
    wait();
    if (rank() != root) std::memcpy(part.data(), buffer.data(), part.size());
  }
}

void Group::reserve_ring(size_t bytes) {
  for (PageBuffer& buffer : buffers_) buffer.reserve(bytes);
}

void Group::start_pass(size_t sent, size_t received) {
  exchange_->start_pass({buffers_.front().data(), sent}, {buffers_.back().data(), received});
  passing_ = true;
}

void Group::move_on() {
  try {
    passing_ = passing_ && !poll();
  } catch (const ExchangeFailure&) {
    return;  // the next poll fails again, outside the caller's parallel region
  }
}

void Group::finish_pass() {
  if (std::exchange(passing_, false)) wait();
  std::swap(buffers_.front(), buffers_.back());
}

bool Group::poll() {
  try {
    return exchange_->poll();
  } catch (const Error& error) {
    throw ExchangeFailure(error.what());
  }
}

// Most waits are short, and a sleep would add to each. A long one, as for another rank's input,
// should cost nothing.
void Group::wait() {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  while (!poll()) {
    const auto waited = steady_clock::now() - start;
    if (waited > 50ms) {
      throw_if_cancelled();
      std::this_thread::sleep_for(std::min<nanoseconds>(waited / 500, 5ms));
    } else if (waited > 20us) {
      std::this_thread::yield();
    }
  }
}

}  // namespace ingot
