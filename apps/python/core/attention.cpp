// Binds the attention call, rotary positions and the multi-head layer.
#include <list>

#include "options.h"
#include "tensors.h"

namespace ingot_python {
namespace {

ingot::RotaryOptions rotary_options(nb::handle given) {
  ingot::RotaryOptions result;
  Options options(given);
  options.read("interleaved", result.interleaved);
  options.read("dimensions", result.dimensions);
  options.read("base", result.base);
  options.read("position_scale", result.position_scale);
  options.read("amplitude", result.amplitude);
  options.read("frequencies", result.frequencies);
  options.refuse_others();
  return result;
}

ingot::HeadNorm head_norm(nb::handle given) {
  ingot::HeadNorm result;
  if (given.is_none()) return result;
  Options options(given);
  options.choose("kind", {"none", "rms", "layer", "l2"}, result.kind);
  options.read("epsilon", result.epsilon);
  options.read("weight", result.weight);
  options.read("bias", result.bias);
  options.refuse_others();
  return result;
}

ingot::AttentionOptions attention_options(const nb::dict& given) {
  ingot::AttentionOptions result;
  Options options(given);
  options.read("heads", result.heads);
  options.read("head_size", result.head_size);
  options.read("kv_heads", result.kv_heads);
  options.read("value_size", result.value_size);
  options.read("scale", result.scale);
  options.read("softcap", result.softcap);
  options.choose("alignment", {"top_left", "bottom_right"}, result.alignment);
  options.read("causal", result.causal);
  std::vector<int64_t> window{-1, -1};
  options.read("window", window);
  if (window.size() != 2) throw ingot::Error("window must be (left, right)");
  result.window = {window[0], window[1]};
  options.read("bias_before_scale", result.bias_before_scale);
  options.read("alibi", result.alibi);
  options.read("slopes", result.slopes);
  options.choose("softmax", {"plain", "off_by_one", "sink"}, result.softmax);
  options.read("sinks", result.sinks);
  result.query_norm = head_norm(options.find("query_norm"));
  result.key_norm = head_norm(options.find("key_norm"));
  if (const nb::object rotary = options.find("rotary"); !rotary.is_none()) {
    result.rotary = rotary_options(rotary);
  }
  options.read_precision(result.precision);
  options.read("threads", result.threads);
  options.read("backend", result.backend);
  options.refuse_others();
  return result;
}

// Views of a dict's arrays, which the package has given their types. None gives an empty view.
class Arrays {
 public:
  explicit Arrays(nb::dict given) : given_(std::move(given)) {}

  int64_t number(const char* name) const { return nb::cast<int64_t>(given_[name]); }

  template <class T>
  ingot::Span<T> dense(const char* name) {
    if (given_[name].is_none()) return {};
    const auto array = hold<DenseArray<T>>(given_[name]);
    return {array.data(), array.size()};
  }

  // The wrapper would take an empty array for none.
  template <class T>
  ingot::Span<const T> optional(const char* name) {
    const auto values = dense<const T>(name);
    if (values.size == 0 && !given_[name].is_none() && number("work") > 0) {
      throw ingot::Error(std::string(name) + " is empty");
    }
    return values;
  }

  template <class T>
  ingot::PerScore<T> per_score(const char* name) {
    ingot::PerScore<T> result{optional<T>(name)};
    if (result.values.size == 0) return result;
    for (size_t axis = 0; axis < held_.back().ndim(); ++axis) {
      result.shape.at(axis) = held_.back().shape_ptr()[axis];
    }
    return result;
  }

  // The array is [batch, position, head, channel], with any strides that are not negative.
  template <class T>
  ingot::StridedHeads<T> heads(const char* name) {
    const auto array = hold<nb::ndarray<T, nb::ndim<4>, nb::device::cpu>>(given_[name]);
    int64_t reach = array.shape_ptr()[3];
    for (size_t axis = 0; axis < 3; ++axis) {
      reach += (array.shape_ptr()[axis] - 1) * array.stride(axis);
    }
    return {{array.data(), array.size() == 0 ? 0 : static_cast<size_t>(reach)},
            number("packed") != 0 ? ingot::Layout::thd : ingot::Layout::bshd,
            {array.stride(0), array.stride(1), array.stride(2)}};
  }

  ingot::Lengths lengths(const std::string& side) {
    return {number((side + "_padded").c_str()), optional<int64_t>((side + "_lengths").c_str()),
            optional<int64_t>((side + "_offsets").c_str())};
  }

  ingot::Linear linear(const std::string& name) {
    return {dense<const float>(name.c_str()), dense<const float>((name + "_bias").c_str())};
  }

 private:
  template <class Array>
  Array hold(nb::handle value) {
    const auto array = nb::cast<Array>(value, /*convert=*/false);
    held_.emplace_back(array);
    return array;
  }

  nb::dict given_;
  std::list<nb::ndarray<nb::ro>> held_;
};

void run_attention(ingot::Attention& attention, const nb::dict& given) {
  Arrays arrays(given);
  const ingot::AttentionArguments arguments{.batch = static_cast<size_t>(arrays.number("batch")),
                                            .queries = arrays.lengths("query"),
                                            .keys = arrays.lengths("key"),
                                            .query = arrays.heads<const float>("query"),
                                            .key = arrays.heads<const float>("key"),
                                            .value = arrays.heads<const float>("value"),
                                            .result = arrays.heads<float>("result"),
                                            .bias = arrays.per_score<float>("bias"),
                                            .mask = arrays.per_score<uint8_t>("mask"),
                                            .log_sum_exp = arrays.dense<float>("log_sum_exp"),
                                            .starts = arrays.optional<int64_t>("starts")};
  run_released([&] { attention.run(arguments); });
}

void run_rotary(ingot::RotaryEmbedding& rotary, const nb::dict& given) {
  Arrays arrays(given);
  const ingot::RotaryArguments arguments{.batch = static_cast<size_t>(arrays.number("batch")),
                                         .positions = arrays.lengths("query"),
                                         .input = arrays.heads<const float>("input"),
                                         .result = arrays.heads<float>("result"),
                                         .starts = arrays.optional<int64_t>("starts")};
  run_released([&] { rotary.run(arguments); });
}

ingot::MultiHeadAttention make_layer(const nb::dict& keywords, const nb::dict& weights) {
  const ingot::AttentionOptions options = attention_options(keywords);
  Arrays arrays(weights);
  const ingot::Projections projections{.width = arrays.number("width"),
                                       .query = arrays.linear("query"),
                                       .key = arrays.linear("key"),
                                       .value = arrays.linear("value"),
                                       .output = arrays.linear("output"),
                                       .source_width = arrays.number("source_width"),
                                       .output_width = arrays.number("output_width")};
  return released([&] { return ingot::MultiHeadAttention(options, projections); });
}

void run_layer(ingot::MultiHeadAttention& layer, const nb::dict& given) {
  Arrays arrays(given);
  const ingot::LayerArguments arguments{
      .batch = static_cast<size_t>(arrays.number("batch")),
      .input = {arrays.dense<const float>("input"), 0, arrays.optional<int64_t>("lengths")},
      .output = arrays.dense<float>("output"),
      .source = {arrays.dense<const float>("source"), 0,
                 arrays.optional<int64_t>("source_lengths")},
      .ids = arrays.optional<int64_t>("ids"),
      .starts = arrays.optional<int64_t>("starts"),
      .bias = arrays.per_score<float>("bias"),
      .mask = arrays.per_score<uint8_t>("mask")};
  run_released([&] { layer.run(arguments); });
}

}  // namespace

void bind_attention(nb::module_& module) {
  using ingot::Attention, ingot::MultiHeadAttention, ingot::RotaryEmbedding;
  nb::class_<Attention>(module, "Attention")
      .def_static("create",
                  [](const nb::dict& given) { return Attention(attention_options(given)); })
      .def("run", run_attention);
  nb::class_<RotaryEmbedding>(module, "RotaryEmbedding")
      .def_static("create",
                  [](int64_t heads, int64_t head_size, const nb::dict& given, int threads) {
                    return RotaryEmbedding(heads, head_size, rotary_options(given), threads);
                  })
      .def("run", run_rotary);
  nb::class_<MultiHeadAttention>(module, "MultiHeadAttention")
      .def_static("create", make_layer)
      .def("run", run_layer)
      .def("cached", &MultiHeadAttention::cached)
      .def("release", &MultiHeadAttention::release);
}

}  // namespace ingot_python
