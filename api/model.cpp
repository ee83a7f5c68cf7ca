// The C interface to models.
#include <algorithm>
#include <chrono>

#include "api/boundary.h"
#include "api/handles.h"
#include "api/inspection.h"
#include "api/log.h"
#include "api/model_source.h"
#include "engine/token_inputs.h"
#include "runtime/error.h"
#include "runtime/os/mapped_file.h"
#include "text/model_digest.h"

using namespace ingot;

namespace {

constexpr int kMaxThreads = 4096;

ModelOptions model_options(const ingot_model_options& given) {
  if (given.threads < 0 || given.threads > kMaxThreads) {
    fail("threads must be from 0 to {}, not {}", kMaxThreads, given.threads);
  }
  return {.backend = {.precision = precision_of(given.precision), .threads = given.threads},
          .device = choose({Device::cpu, Device::cuda}, given.device, "device"),
          .fusion = !given.no_fusion};
}

// Holds the caller's bytes until the last tensor that lies in them has gone, or else copies them.
std::shared_ptr<const MappedFile> hold(const ingot_model_memory& given) {
  std::shared_ptr<const void> owner;
  if (given.release != nullptr) {
    // If this fails, it releases them too.
    owner = {&kNameInMemory,
             [release = given.release, context = given.context](const void*) { release(context); }};
  }
  auto bytes = array(static_cast<const std::byte*>(given.data), given.size, "memory.data");
  if (!owner) {
    const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
    bytes = *copy;
    owner = copy;
  }
  return std::make_shared<const MappedFile>(bytes, std::move(owner));
}

}  // namespace

Precision ingot::precision_of(ingot_precision precision) {
  return choose({Precision::high, Precision::exact, Precision::fast}, precision, "precision");
}

PortList::PortList(const std::vector<Port>& ports)
    : shapes_(ports.size()), size_names_(ports.size()) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    const int rank = port.shape ? static_cast<int>(port.shape->size()) : -1;
    for (int axis = 0; axis < rank; ++axis) {
      shapes_[i].push_back((*port.shape)[axis].value.value_or(-1));
      size_names_[i].push_back((*port.shape)[axis].name.c_str());
    }
    ports_.push_back({port.name.c_str(), static_cast<ingot_type>(port.type), rank,
                      shapes_[i].data(), size_names_[i].data(), port.has_default});
  }
}

const ingot_port* PortList::lend(size_t* count) const {
  *count = ports_.size();
  return ports_.data();
}

ingot_model::ingot_model(std::shared_ptr<const Model> loaded, ModelPlace place,
                         std::string_view tokenizer_json)
    : model(std::move(loaded)),
      inputs(model->inputs()),
      outputs(model->outputs()),
      takes_tokens(ingot::takes_tokens(model->source())),
      takes_past(std::ranges::any_of(model->inputs(),
                                     [](const Port& port) { return role_of(port) == Role::past; })),
      text(std::make_shared<LazyTextModel>(model, std::move(place), tokenizer_json)) {}

std::shared_ptr<const TextModel> LazyTextModel::get() {
  const std::lock_guard lock(mutex_);
  if (!made_) made_ = std::make_shared<TextModel>(model_, place_, tokenizer_json_);
  return made_;
}

void LazyTextModel::warn_if_origin_failed() {
  const std::string& failure = place_.origin().failure;
  if (failure.empty() || has_warned_.exchange(true)) return;
  logger().warn("{}; going without any prompts, limits and layers that they name", failure);
}

ingot_status ingot_model_load(const char* path, const ingot_model_options* options,
                              ingot_model** model) {
  return guarded([&] {
    required(model, "model");
    const ingot_model_options given = or_zeros(options);
    const ModelOptions settings = model_options(given);
    const ModelSource source = source_of(path, given);
    const auto file = source.model_file();
    const auto start = std::chrono::steady_clock::now();
    auto loaded = std::make_shared<const Model>(file, settings);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    logger().info("read {} ({} nodes) in {:.0f} ms", file.string(), loaded->source().node_count(),
                  time.count());
    ModelPlace place(file, source.origin(file, loaded->source()));
    *model = new ingot_model(std::move(loaded), std::move(place));
  });
}

ingot_status ingot_model_load_memory(const ingot_model_memory* memory,
                                     const ingot_model_options* options, ingot_model** model) {
  return guarded([&] {
    const auto contents = hold(*required(memory, "memory"));
    required(model, "model");
    const ingot_model_options given = or_zeros(options);
    if (given.file != nullptr) fail("a model from memory has no file {} to choose", given.file);
    const std::filesystem::path folder = memory->folder != nullptr ? memory->folder : "";
    if (!folder.empty() && !std::filesystem::is_directory(folder)) {
      fail("{}: not a folder", folder.string());
    }
    const ModelPlace place(folder / kNameInMemory);
    *model =
        new ingot_model(std::make_shared<const Model>(place.file(), model_options(given), contents),
                        place, view_of(memory->tokenizer_json));
  });
}

void ingot_model_free(ingot_model* model) { delete model; }

const char* ingot_model_file(const ingot_model* model) { return model->model->path().c_str(); }

ingot_status ingot_model_digest(const ingot_model* model, ingot_text* digest) {
  return guarded([&] {
    required(digest, "digest");
    const ModelPlace& place = required(model, "model")->text->place();
    *digest = give_text(model_digest(place.file(), place.origin().folder));
  });
}

const ingot_port* ingot_model_inputs(const ingot_model* model, size_t* count) {
  return model->inputs.lend(count);
}

const ingot_port* ingot_model_outputs(const ingot_model* model, size_t* count) {
  return model->outputs.lend(count);
}

bool ingot_model_takes_tokens(const ingot_model* model) { return model->takes_tokens; }

bool ingot_model_takes_past(const ingot_model* model) { return model->takes_past; }

ingot_status ingot_model_inspect(const ingot_model* model, ingot_text* json) {
  return guarded([&] {
    required(json, "json");
    *json = give_text(inspect(*required(model, "model")));
  });
}
