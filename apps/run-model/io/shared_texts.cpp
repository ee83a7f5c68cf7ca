// Broadcasts each batch as one string, in which each text follows its size.
#include "io/shared_texts.h"

#include <cstring>

namespace run_model {

SharedTexts::SharedTexts(const TextArguments& arguments, size_t batch_size, ingot::Group group)
    : group_(std::move(group)) {
  if (group_.rank() == 0) source_.emplace(arguments, batch_size);
}

const TextBatch* SharedTexts::next() {
  const TextBatch* batch = source_ ? source_->next() : nullptr;
  if (group_.size() == 1) return batch;
  std::string message;
  for (size_t i = 0; batch != nullptr && i < batch->texts.size(); ++i) {
    const size_t size = batch->texts[i].size();
    message.append(reinterpret_cast<const char*>(&size), sizeof size).append(batch->texts[i]);
  }
  message = group_.broadcast(std::move(message));
  if (source_) return batch;

  received_.first += received_.texts.size();
  received_.texts.clear();
  for (size_t at = 0, size = 0; at < message.size(); at += sizeof size + size) {
    std::memcpy(&size, &message[at], sizeof size);
    received_.texts.push_back(message.substr(at + sizeof size, size));
  }
  return message.empty() ? nullptr : &received_;
}

}  // namespace run_model
