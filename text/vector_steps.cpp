// These run on the host, a vector at a time: each costs less than one token of a transformer.
#include "text/vector_steps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/error.h"
#include "text/safetensors.h"

namespace ingot {
namespace {

std::vector<float> read_weights(const SentenceModule& module, const std::string& name,
                                const std::vector<int64_t>& shape) {
  return read_safetensor(module.weights_file(), module.weights.get(), name, shape);
}

int64_t size_setting(const Settings& config, const std::string& key) {
  const auto size = config.limit(key);
  if (!size) fail("{}: expected a size in \"{}\"", config.file().string(), key);
  return *size;
}

int64_t input_size(const Settings& config, const std::string& key, size_t width) {
  const int64_t size = size_setting(config, key);
  if (static_cast<size_t>(size) != width) {
    fail("{}: the module takes vectors of {}, but is given {}", config.file().string(), size,
         width);
  }
  return size;
}

// A setting that we do not know could change the result in silence.
void require_plain_dense(const Settings& config) {
  for (const std::string& key : config.keys()) {
    const bool known = key == "module_input_name" || key == "module_output_name"
                           ? config.text(key).value_or("sentence_embedding") == "sentence_embedding"
                           : key == "in_features" || key == "out_features" || key == "bias" ||
                                 key == "activation_function";
    if (!known) fail("{}: this \"{}\" is not supported", config.file().string(), key);
  }
}

struct Dense {
  // Adding one input's products at a time vectorises, and fixes the order of each sum.
  void operator()(std::vector<float>& vector) {
    sums = bias;
    const float* column = transposed.data();
    for (const float input : vector) {
      for (float& sum : sums) sum += input * *column++;
    }
    vector.resize(sums.size());
    std::ranges::transform(sums, vector.begin(), activation);
  }

  std::vector<float> transposed, bias, sums;
  ScalarFunction activation;
};

}  // namespace

VectorStep read_dense(const SentenceModule& module, size_t& width) {
  const Settings& config = module.config();
  require_plain_dense(config);
  const int64_t inputs = input_size(config, "in_features", width);
  const int64_t outputs = size_setting(config, "out_features");
  const std::string activation = config.text("activation_function").value_or("torch.nn.Tanh");
  Dense dense{.activation = in_context([&] { return config.file().string(); },
                                       [&] { return activation_named(activation); })};
  const std::vector<float> weights = read_weights(module, "linear.weight", {outputs, inputs});
  dense.transposed.resize(weights.size());
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    dense.transposed[i % inputs * outputs + i / inputs] = weights[i];
  }
  dense.bias = config.flag("bias").value_or(true) ? read_weights(module, "linear.bias", {outputs})
                                                  : std::vector<float>(outputs);
  width = outputs;
  return dense;
}

VectorStep read_layer_norm(const SentenceModule& module, size_t width) {
  constexpr double kEpsilon = 1e-5;  // PyTorch's default, which the module cannot change
  const int64_t size = input_size(module.config(), "dimension", width);
  return [gamma = read_weights(module, "norm.weight", {size}),
          beta = read_weights(module, "norm.bias", {size})](std::vector<float>& vector) {
    const auto count = static_cast<double>(vector.size());
    const double mean = std::accumulate(vector.begin(), vector.end(), 0.0) / count;
    double squares = 0;
    for (const float value : vector) squares += (value - mean) * (value - mean);
    const double scale = 1 / std::sqrt(squares / count + kEpsilon);
    for (size_t i = 0; i < vector.size(); ++i) {
      vector[i] = static_cast<float>((vector[i] - mean) * scale * gamma[i] + beta[i]);
    }
  };
}

void normalize(std::span<float> vector) {
  const double squares = std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0);
  const auto scale = static_cast<float>(1 / std::max(std::sqrt(squares), 1e-12));
  for (float& element : vector) element *= scale;
}

}  // namespace ingot
