// Evaluates each static value once, for as long as some program holds it.
#include "ops/cpu/static_values.h"

#include <bit>

#include "runtime/reference.h"

namespace ingot::cpu {

std::shared_ptr<const Tensor> StaticValues::get(Value value, bool aligned) {
  const auto suits = [&](const Tensor& tensor) {
    return !aligned || reinterpret_cast<uintptr_t>(tensor.data) % size_of(tensor.type) == 0;
  };
  if (value->is_constant() && suits(value->constant)) {
    return std::make_shared<Tensor>(value->constant);
  }
  if (std::has_single_bit(by_fingerprint_.size())) {
    std::erase_if(by_fingerprint_, [](const auto& entry) { return entry.second.expired(); });
  }
  std::weak_ptr<const Tensor>& known = by_fingerprint_[value->fingerprint];
  if (auto shared = known.lock()) return shared;
  auto made = std::make_shared<const Tensor>(value->is_constant() ? value->constant.clone()
                                                                  : evaluate_static(value));
  release_sources(value);
  known = made;
  return made;
}

}  // namespace ingot::cpu
