// Processes that split each text's tokens between them. c_group.h has the rules.
#pragma once

#include "ingot/c_group.h"
#include "ingot/cpp/common.h"

namespace ingot {
inline namespace v1 {

// Copies share one group.
class Group {
 public:
  Group() = default;  // none: what is made with it works alone
  explicit Group(const ingot_exchange& exchange)
      : handle_(detail::create(ingot_group_free, ingot_group_create, &exchange)) {}
  // `communicator` points to an MPI_Comm. By default the group is all of the job's ranks.
  static Group mpi(const void* communicator = nullptr) {
    Group group;
    group.handle_ = detail::create(ingot_group_free, ingot_group_create_mpi, communicator);
    return group;
  }

  int rank() const { return ingot_group_rank(handle()); }
  int size() const { return ingot_group_size(handle()); }
  int threads() const { return ingot_group_threads(handle()); }  // this rank's share of its host
  bool is_broken() const { return ingot_group_is_broken(handle()); }

  // The positions of a sequence that this rank takes.
  ingot_share share(int64_t length) const {
    ingot_share own{};
    detail::check(ingot_share_of(length, rank(), size(), &own));
    return own;
  }
  // Gives every rank the root's text.
  std::string broadcast(std::string text, int root = 0) const {
    size_t bytes = text.size();
    detail::check(ingot_group_broadcast(handle(), &bytes, sizeof bytes, root));
    text.resize(bytes);
    detail::check(ingot_group_broadcast(handle(), text.data(), bytes, root));
    return text;
  }
  // Fails the others' next call. Returns false if they cannot be reached.
  bool report(const std::string& failure) const {
    return ingot_group_report(handle(), failure.c_str()) == INGOT_OK;
  }

  ingot_group* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<ingot_group> handle_;
};

}  // namespace v1
}  // namespace ingot
