// An ingot_exchange over MPI 3. It needs only Ingot's public header, so any MPI's compiler builds
// it.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "entry.h"

namespace {

// Each rank sends one to every other when it leaves, so that nobody waits for it in vain.
struct Farewell {
  int64_t transfers = 0;             // that the rank has done
  std::array<char, 1016> failure{};  // or empty
};

// One group's own communicator. It lasts until MPI is finalised, so to leave waits for nobody.
class Channel {
 public:
  void open(MPI_Comm parent) {
    if (!succeeds(MPI_Comm_dup(parent, &communicator_))) return;
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
  }
  int rank() const { return rank_; }
  int size() const { return size_; }
  const char* failure() const { return failure_.empty() ? nullptr : failure_.c_str(); }

  void start_pass(const void* out, size_t out_size, void* in, size_t in_size) {
    constexpr size_t kAtOnce = size_t{1} << 30;  // a count is an int
    if (!begin(0)) return;
    for (size_t at = 0; at < in_size; at += kAtOnce) {
      succeeds(MPI_Irecv(static_cast<char*>(in) + at, std::min(kAtOnce, in_size - at), MPI_BYTE,
                         (rank_ + size_ - 1) % size_, kPassTag, communicator_, new_request()));
    }
    for (size_t at = 0; at < out_size; at += kAtOnce) {
      succeeds(MPI_Isend(static_cast<const char*>(out) + at, std::min(kAtOnce, out_size - at),
                         MPI_BYTE, (rank_ + 1) % size_, kPassTag, communicator_, new_request()));
    }
  }
  void start_gather(const void* own, size_t size, void* all) {
    if (!begin(size) || size == 0) return;
    succeeds(
        MPI_Iallgather(own, size, MPI_BYTE, all, size, MPI_BYTE, communicator_, new_request()));
  }
  void start_broadcast(void* data, size_t size, int root) {
    if (begin(size)) succeeds(MPI_Ibcast(data, size, MPI_BYTE, root, communicator_, new_request()));
  }

  ingot_transfer_state poll(const char** message) {
    if (!failure() && are_done(requests_)) return INGOT_TRANSFER_DONE;
    while (!failure() && receive_farewell()) continue;
    if (transfers_ > fewest_transfers_) {
      fail("rank " + std::to_string(first_to_leave_) + " has left the group");
    }
    *message = failure();
    return failure() ? INGOT_TRANSFER_FAILED : INGOT_TRANSFER_PENDING;
  }

  void leave(const char* message) {
    if (communicator_ == MPI_COMM_NULL || has_left_) return;
    has_left_ = true;
    farewell_.transfers = transfers_;
    if (message != nullptr) {
      fail(message);
      std::snprintf(farewell_.failure.data(), farewell_.failure.size(), "%s", message);
    }
    for (int rank = 0; rank < size_; ++rank) {
      if (rank == rank_) continue;
      MPI_Isend(&farewell_, sizeof farewell_, MPI_BYTE, rank, kFarewellTag, communicator_,
                &farewells_.emplace_back(MPI_REQUEST_NULL));
    }
    // They go at once, unless a connection has to be made, or a rank is dead.
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    while (!are_done(farewells_) && std::chrono::steady_clock::now() < end) pause();
  }

  // As MPI is finalised, which it may not be with messages under way.
  void close() {
    if (communicator_ == MPI_COMM_NULL) return;
    leave(nullptr);
    while (!failure() && (farewells_received_ < size_ - 1 || !are_done(farewells_))) {
      if (!receive_farewell()) pause();
    }
    if (!failure()) MPI_Comm_free(&communicator_);
    communicator_ = MPI_COMM_NULL;
    fail("MPI has been finalised");
  }

 private:
  static constexpr int kPassTag = 1, kFarewellTag = 2;

  static void pause() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }
  MPI_Request* new_request() { return &requests_.emplace_back(MPI_REQUEST_NULL); }

  bool begin(size_t size) {
    ++transfers_;
    requests_.clear();
    if (size > INT_MAX) fail("MPI cannot gather or broadcast over 2 GiB; use a smaller batch");
    return !failure();
  }
  void fail(const std::string& message) {
    if (!failure()) failure_ = message;
  }
  bool succeeds(int code) {
    if (code == MPI_SUCCESS) return true;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    fail("rank " + std::to_string(rank_) + ": " + text.data());
    return false;
  }
  bool are_done(std::vector<MPI_Request>& requests) {
    int done = 0;
    return succeeds(MPI_Testall(requests.size(), requests.data(), &done, MPI_STATUSES_IGNORE)) &&
           done != 0;
  }

  bool receive_farewell() {
    int found = 0;
    MPI_Status status;
    if (!succeeds(MPI_Iprobe(MPI_ANY_SOURCE, kFarewellTag, communicator_, &found, &status)) ||
        found == 0) {
      return false;
    }
    Farewell farewell;
    succeeds(MPI_Recv(&farewell, sizeof farewell, MPI_BYTE, status.MPI_SOURCE, kFarewellTag,
                      communicator_, MPI_STATUS_IGNORE));
    ++farewells_received_;
    if (farewell.failure[0] != '\0') fail(farewell.failure.data());
    if (farewell.transfers < fewest_transfers_) {
      fewest_transfers_ = farewell.transfers;
      first_to_leave_ = status.MPI_SOURCE;
    }
    return true;
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 0;
  std::vector<MPI_Request> requests_, farewells_;
  int64_t transfers_ = 0, fewest_transfers_ = INT64_MAX;  // the second, of those who have left
  int first_to_leave_ = 0, farewells_received_ = 0;
  bool has_left_ = false;
  Farewell farewell_;
  std::string failure_;
};

// Never destroyed, since a host may finalise MPI or free a group at any point of its exit.
struct Process {
  std::mutex mutex;
  std::list<Channel> channels;
  pid_t initialised_in = 0;  // if it was not the host that did
};
Process& process = *new Process;

bool is_finalised() {
  int finalised = 0;
  MPI_Finalized(&finalised);
  return finalised != 0;
}

int close_channels(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*context*/) {
  for (Channel& channel : process.channels) channel.leave(nullptr);
  for (Channel& channel : process.channels) channel.close();
  return MPI_SUCCESS;
}

// To finalise waits for every rank. A rank that exits without it makes mpirun end the job.
void finalise_unless_failed() {
  if (process.initialised_in != getpid() || is_finalised()) return;
  if (std::ranges::none_of(process.channels, &Channel::failure)) MPI_Finalize();
}

const char* start_mpi() {
  if (is_finalised()) return "MPI has been finalised";
  int initialised = 0;
  MPI_Initialized(&initialised);
  if (initialised == 0) {
    int level = 0;
    if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS) {
      return "MPI cannot be initialised";
    }
    process.initialised_in = getpid();
    std::atexit(finalise_unless_failed);
  }
  if (process.channels.empty()) {
    // MPI_Finalize deletes this communicator's attributes first of all.
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_channels, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  }
  return nullptr;
}

template <auto kMethod, class... Arguments>
auto relay(void* channel, Arguments... arguments) {
  return (static_cast<Channel*>(channel)->*kMethod)(arguments...);
}

}  // namespace

extern "C" INGOT_API ingot::MpiEntry ingot_open_mpi;

const char* ingot_open_mpi(const void* communicator, ingot_exchange* exchange) {
  std::unique_lock lock(process.mutex);
  if (const char* failure = start_mpi()) return failure;
  Channel& channel = process.channels.emplace_back();
  lock.unlock();
  channel.open(communicator != nullptr ? *static_cast<const MPI_Comm*>(communicator)
                                       : MPI_COMM_WORLD);
  *exchange = {channel.rank(),
               channel.size(),
               &channel,
               relay<&Channel::start_pass, const void*, size_t, void*, size_t>,
               relay<&Channel::start_gather, const void*, size_t, void*>,
               relay<&Channel::start_broadcast, void*, size_t, int>,
               relay<&Channel::poll, const char**>,
               relay<&Channel::leave, const char*>};
  return channel.failure();
}
