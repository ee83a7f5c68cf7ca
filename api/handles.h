// The handles that several files of the C interface use.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/executor.h"
#include "engine/model.h"
#include "ingot/c_api.h"
#include "text/text_model.h"

namespace ingot {

// An ingot_tensor is a Tensor, so a session lends its outputs without allocating.
inline const Tensor* tensor_of(const ingot_tensor* handle) {
  return reinterpret_cast<const Tensor*>(handle);
}
inline const ingot_tensor* handle_of(const Tensor* tensor) {
  return reinterpret_cast<const ingot_tensor*>(tensor);
}
// For ingot_tensor_free.
inline ingot_tensor* give_tensor(Tensor tensor) {
  return reinterpret_cast<ingot_tensor*>(new Tensor(std::move(tensor)));
}

Precision precision_of(ingot_precision precision);

// Ports as C sees them. They point into the model.
class PortList {
 public:
  explicit PortList(const std::vector<Port>& ports);
  PortList(const PortList&) = delete;
  PortList& operator=(const PortList&) = delete;

  const ingot_port* lend(size_t* count) const;

 private:
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<std::vector<const char*>> size_names_;
  std::vector<ingot_port> ports_;
};

// Made on first use, so that a caller with tensors never reads a tokenizer.
class LazyTextModel {
 public:
  LazyTextModel(std::shared_ptr<const Model> model, ModelPlace place,
                std::string_view tokenizer_json)
      : model_(std::move(model)), place_(std::move(place)), tokenizer_json_(tokenizer_json) {}

  const ModelPlace& place() const { return place_; }
  std::shared_ptr<const TextModel> get();
  // For a job that goes on without the origin's files. It warns once.
  void warn_if_origin_failed();

 private:
  std::shared_ptr<const Model> model_;
  ModelPlace place_;
  std::string tokenizer_json_;  // if it came from memory
  std::mutex mutex_;
  std::shared_ptr<const TextModel> made_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace ingot

struct ingot_model {
  ingot_model(std::shared_ptr<const ingot::Model> loaded, ingot::ModelPlace place,
              std::string_view tokenizer_json = {});
  std::shared_ptr<const ingot::TextModel> text_model() const { return text->get(); }

  std::shared_ptr<const ingot::Model> model;
  ingot::PortList inputs, outputs;
  bool takes_tokens, takes_past;
  std::shared_ptr<ingot::LazyTextModel> text;
};

struct ingot_profiler {
  ingot::Executor& executor;
  ingot::Profile profile;
  std::vector<ingot_node_time> times;
  std::vector<ingot_node_limit> limits;
};
