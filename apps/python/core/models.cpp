// Binds models, sessions and tokenizers.
#include <nanobind/stl/string_view.h>

#include "options.h"
#include "tensors.h"

namespace ingot_python {
namespace {

ingot::ModelOptions model_options(const nb::dict& given) {
  ingot::ModelOptions result;
  Options options(given);
  options.read_precision(result.precision);
  options.choose("device", {"cpu", "cuda"}, result.device);
  options.read("threads", result.threads);
  options.read("fusion", result.fusion);
  options.read("file", result.file);
  options.read("revision", result.revision);
  options.read("offline", result.offline);
  // The caller's dict keeps it alive.
  if (const nb::handle progress = options.find("progress"); !progress.is_none()) {
    result.progress = [progress](std::string_view file, uint64_t done, uint64_t total) {
      const nb::gil_scoped_acquire held;
      progress(to_str(file), done, total);
    };
  }
  options.refuse_others();
  return result;
}

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Loaded>
Loaded load(const nb::bytes& path, const nb::dict& given) {
  const ingot::ModelOptions options = model_options(given);
  const std::string_view name = view_of(path);
  return released([&] { return Loaded(name, options); });
}

ingot::Model load_memory(const nb::bytes& bytes, const nb::bytes& folder,
                         const nb::bytes& tokenizer_json, const nb::dict& given) {
  const ingot::ModelOptions options = model_options(given);
  // Bytes never change, so the model borrows them.
  const std::shared_ptr<PyObject> owner(bytes.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire held;
    Py_DECREF(object);
  });
  const ingot::ModelMemory memory{view_of(bytes), owner, view_of(folder), view_of(tokenizer_json)};
  return released([&] { return ingot::Model::from_memory(memory, options); });
}

nb::list describe(const std::vector<ingot::Port>& ports) {
  nb::list result;
  for (const ingot::Port& port : ports) {
    nb::list names;
    for (const std::string& name : port.size_names) names.append(to_str(name));
    result.append(
        nb::make_tuple(to_str(port.name), name_of(port.type), port.shape, names, port.has_default));
  }
  return result;
}

std::vector<SharedTensor> run_session(ingot::Session& session, const nb::dict& arrays) {
  std::vector<SharedTensor> borrowed;
  ingot::NamedTensors inputs;
  for (const auto [key, array] : arrays) {
    const auto name = nb::cast<std::string>(nb::str(key));
    inputs[name] =
        borrowed.emplace_back(SharedTensor::borrow(array, "input \"" + name + "\"")).tensor;
  }
  std::vector<SharedTensor> outputs;
  // Each is a share, so the session will not write to it again while Python holds it.
  for (const ingot::Tensor& output : *released([&] { return &session.run(inputs); })) {
    outputs.push_back({output});
  }
  return outputs;
}

nb::tuple encode_text(const ingot::Tokenizer& tokenizer, const nb::bytes& first,
                      const std::optional<nb::bytes>& second, const nb::dict& given) {
  ingot::EncodeOptions settings;
  Options options(given);
  options.read("add_special_tokens", settings.add_special_tokens);
  options.read("offsets", settings.offsets);
  options.read("max_length", settings.max_length);
  const std::string_view text = view_of(first), pair = second ? view_of(*second) : "";
  const ingot::Encoding encoding = released([&] {
    return second ? tokenizer.encode_pair(text, pair, settings) : tokenizer.encode(text, settings);
  });
  nb::list offsets;
  for (const auto [begin, end] : encoding.offsets) offsets.append(nb::make_tuple(begin, end));
  return nb::make_tuple(encoding.ids, encoding.type_ids, offsets, encoding.truncated);
}

}  // namespace

void bind_models(nb::module_& module) {
  using ingot::Model, ingot::Session, ingot::Tokenizer;
  using namespace nb::literals;
  nb::class_<Model>(module, "Model")
      .def_static("load", load<Model>)
      .def_static("load_memory", load_memory)
      .def("file", [](const Model& self) { return nb::bytes(self.file().c_str()); })
      .def("inputs", [](const Model& self) { return describe(self.inputs()); })
      .def("outputs", [](const Model& self) { return describe(self.outputs()); })
      .def("inspect", [](const Model& self) { return released([&] { return self.inspect(); }); });

  nb::class_<Session>(module, "Session").def(nb::init<const Model&>()).def("run", run_session);

  nb::class_<Tokenizer>(module, "Tokenizer")
      .def_static("load", load<Tokenizer>)
      .def_static(
          "load_memory",
          [](const nb::bytes& json) {
            return released([text = view_of(json)] { return Tokenizer::from_memory(text); });
          })
      .def("vocabulary_size", &Tokenizer::vocabulary_size)
      .def("encode", encode_text, "first"_a, "second"_a.none(), "options"_a)
      .def("decode", [](const Tokenizer& self, const ingot::TokenIds& ids, bool skip_special) {
        return released([&] { return self.decode(ids, skip_special); });
      });
}

}  // namespace ingot_python
