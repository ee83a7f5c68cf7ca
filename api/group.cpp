// The C interface to groups, and to the transports behind them.
#include "api/group.h"

#include "api/boundary.h"
#include "api/mpi/entry.h"
#include "engine/head_layout.h"
#include "engine/split_cache.h"
#include "runtime/error.h"
#include "runtime/os/shared_library.h"

using namespace ingot;

namespace {

constexpr int kMostRanks = 1 << 20;

void require_rank(int rank, int ranks, std::string_view what) {
  require_between(ranks, 1, kMostRanks, "the number of ranks");
  require_between(rank, 0, ranks - 1, what);
}

class HostExchange final : public Exchange {
 public:
  explicit HostExchange(const ingot_exchange& given) : host_(given) {
    require_rank(given.rank, given.size, "the rank");
    required(given.start_pass, "start_pass");
    required(given.start_gather, "start_gather");
    required(given.start_broadcast, "start_broadcast");
    required(given.poll, "poll");
    required(given.leave, "leave");
  }

  int rank() const override { return host_.rank; }
  int size() const override { return host_.size; }
  void start_pass(std::span<const std::byte> out, std::span<std::byte> in) override {
    host_.start_pass(host_.context, out.data(), out.size(), in.data(), in.size());
  }
  void start_gather(std::span<const std::byte> own, std::byte* all) override {
    host_.start_gather(host_.context, own.data(), own.size(), all);
  }
  void start_broadcast(std::span<std::byte> data, int root) override {
    host_.start_broadcast(host_.context, data.data(), data.size(), root);
  }
  bool poll() override {
    const char* failure = "the exchange failed";
    const ingot_transfer_state state = host_.poll(host_.context, &failure);
    if (state == INGOT_TRANSFER_FAILED) throw Error(required(failure, "failure"));
    return state == INGOT_TRANSFER_DONE;
  }
  void leave(const char* failure) override { host_.leave(host_.context, failure); }

 private:
  ingot_exchange host_;
};

ingot_group* give_group(const ingot_exchange& exchange) {
  return new ingot_group{std::make_shared<Group>(std::make_unique<HostExchange>(exchange))};
}

}  // namespace

ingot_status ingot_group_create_mpi(const void* communicator, ingot_group** group) {
  return guarded([&] {
    required(group, "group");
    void* entry = in_context([] { return "the MPI module cannot be loaded"; },
                             [] { return load_module_symbol("libingot_mpi.so", kMpiEntry); });
    ingot_exchange exchange{};
    const char* failure = reinterpret_cast<MpiEntry*>(entry)(communicator, &exchange);
    if (failure != nullptr) throw Error(failure);
    *group = give_group(exchange);
  });
}

ingot_status ingot_group_create(const ingot_exchange* exchange, ingot_group** group) {
  return guarded([&] {
    required(group, "group");
    *group = give_group(*required(exchange, "exchange"));
  });
}

void ingot_group_free(ingot_group* group) { delete group; }

// No group is one rank, with the default of all the cores.
int ingot_group_rank(const ingot_group* group) { return group ? group->group->rank() : 0; }
int ingot_group_size(const ingot_group* group) { return group ? group->group->size() : 1; }
int ingot_group_threads(const ingot_group* group) { return group ? group->group->threads() : 0; }
bool ingot_group_is_broken(const ingot_group* group) { return group && group->group->is_broken(); }

ingot_status ingot_group_broadcast(ingot_group* handle, void* data, size_t size, int root) {
  return guarded([&] {
    if (handle == nullptr) return;
    Group& group = *handle->group;
    group.call([&] {
      require_rank(root, group.size(), "the root");
      const std::span bytes = array(static_cast<std::byte*>(data), size, "data");
      group.together(Terms().add(size, root), [&] { group.broadcast(bytes, root); });
    });
  });
}

ingot_status ingot_group_report(ingot_group* group, const char* failure) {
  return guarded([&] {
    required(failure, "failure");
    if (group != nullptr) group->group->report(failure);
  });
}

ingot_status ingot_share_of(int64_t length, int rank, int ranks, ingot_share* share) {
  return guarded([&] {
    require_between(length, 0, kMostPositions, "the length");
    require_rank(rank, ranks, "the rank");
    const auto [early, late] = Deal{length, ranks}.share(rank);
    *required(share, "share") = {{early.begin, early.size()}, {late.begin, late.size()}};
  });
}
