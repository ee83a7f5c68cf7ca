// A loaded model.
#pragma once

#include <exception>
#include <filesystem>
#include <functional>

#include "ingot/cpp/tensor.h"

namespace ingot {
inline namespace v1 {

enum class Precision {
  exact = INGOT_PRECISION_EXACT,
  high = INGOT_PRECISION_HIGH,
  fast = INGOT_PRECISION_FAST,
};

enum class Device { cpu = INGOT_DEVICE_CPU, cuda = INGOT_DEVICE_CUDA };

struct ModelOptions {
  Precision precision = Precision::high;
  Device device = Device::cpu;
  int threads = 0;  // 0: as many as this process may use
  bool fusion = true;
  std::optional<std::string> file;  // which .onnx file of a folder
  // For a Hugging Face name:
  std::optional<std::string> revision;  // a branch, tag or commit
  bool offline = false;                 // use only the cache
  // Called at least once a second while a file downloads. What it throws ends the load.
  std::function<void(std::string_view file, uint64_t done, uint64_t total)> progress;
};

namespace detail {

// Calls `load` with the options as C takes them, and gives its result.
template <class Load>
auto with_options(const ModelOptions& options, const Load& load) {
  struct Relay {
    const ModelOptions& options;
    std::exception_ptr thrown;
  } relay{options, nullptr};
  ingot_model_options raw{};
  raw.precision = static_cast<ingot_precision>(options.precision);
  raw.device = static_cast<ingot_device>(options.device);
  raw.threads = options.threads;
  raw.no_fusion = !options.fusion;
  raw.file = c_string(options.file);
  raw.revision = c_string(options.revision);
  raw.offline = options.offline;
  raw.progress_context = &relay;
  raw.progress = [](void* context, const char* file, uint64_t done, uint64_t total) {
    Relay& to = *static_cast<Relay*>(context);
    try {
      if (to.options.progress) to.options.progress(file, done, total);
    } catch (...) {
      to.thrown = std::current_exception();
    }
    return !to.thrown;
  };
  try {
    return load(&raw);
  } catch (const Error&) {
    if (relay.thrown) std::rethrow_exception(relay.thrown);
    throw;
  }
}

}  // namespace detail

// An input or an output, as the file declares it.
struct Port {
  std::string name;
  Type type;
  std::optional<Shape> shape;  // -1 for a free size
  bool has_default;
  std::vector<std::string> size_names{};  // one for each axis; "" where there is none
};

// The bytes of an .onnx file. See ingot_model_memory.
struct ModelMemory {
  std::string_view bytes;
  // With an owner, the bytes are borrowed, and it is kept for as long as they are. Else they are
  // copied.
  std::shared_ptr<const void> owner{};
  std::filesystem::path folder{};     // of external data and the text jobs' files, if any
  std::string_view tokenizer_json{};  // takes the place of that file
};

// Copies share one model, and so may threads.
class Model {
 public:
  // `path` is an .onnx file, its folder, or a Hugging Face name.
  explicit Model(const std::filesystem::path& path, const ModelOptions& options = {}) {
    handle_ = detail::with_options(options, [&](const ingot_model_options* raw) {
      return detail::create(ingot_model_free, ingot_model_load, path.c_str(), raw);
    });
  }
  static Model from_memory(const ModelMemory& memory, const ModelOptions& options = {}) {
    using Owner = std::shared_ptr<const void>;
    return Model(detail::with_options(options, [&](const ingot_model_options* raw) {
      ingot_model_memory given{memory.bytes.data(),
                               memory.bytes.size(),
                               nullptr,
                               nullptr,
                               memory.folder.c_str(),
                               detail::view(memory.tokenizer_json)};
      if (memory.owner) {
        given.context = new Owner(memory.owner);
        given.release = [](void* owner) { delete static_cast<Owner*>(owner); };
      }
      return detail::create(ingot_model_free, ingot_model_load_memory, &given, raw);
    }));
  }

  std::filesystem::path file() const { return ingot_model_file(handle()); }
  // A hash of the contents of all the files that decide the model's results.
  std::string digest() const {
    detail::OwnedText text;
    detail::check(ingot_model_digest(handle(), &text));
    return text.str();
  }
  std::vector<Port> inputs() const { return ports(ingot_model_inputs); }
  std::vector<Port> outputs() const { return ports(ingot_model_outputs); }
  bool takes_tokens() const { return ingot_model_takes_tokens(handle()); }
  bool takes_past() const { return ingot_model_takes_past(handle()); }
  // JSON that says what fused, what did not and why, and which kernels run.
  std::string inspect() const {
    detail::OwnedText json;
    detail::check(ingot_model_inspect(handle(), &json));
    return json.str();
  }

  const ingot_model* handle() const { return handle_.get(); }

 private:
  explicit Model(detail::Handle<ingot_model> handle) : handle_(std::move(handle)) {}

  std::vector<Port> ports(decltype(ingot_model_inputs)* list) const {
    size_t count = 0;
    const ingot_port* first = list(handle(), &count);
    std::vector<Port> result;
    for (const ingot_port* port = first; port != first + count; ++port) {
      result.push_back({port->name, static_cast<Type>(port->type), {}, port->has_default});
      if (port->rank < 0) continue;
      result.back().shape.emplace(port->shape, port->shape + port->rank);
      result.back().size_names.assign(port->size_names, port->size_names + port->rank);
    }
    return result;
  }

  std::shared_ptr<const ingot_model> handle_;
};

}  // namespace v1
}  // namespace ingot
