// Lowers Conv to a View of the input's patches and a MatMul.
#include <algorithm>

#include "loader/operators/movement.h"

namespace ingot {
namespace {

constexpr int kMostSpatialAxes = 3;

std::vector<int64_t> spatial_attribute(const Call& call, std::string_view name, size_t count,
                                       int64_t least) {
  const auto* given = call.find<std::vector<int64_t>>(name);
  if (!given || given->empty()) return std::vector<int64_t>(count, least);
  const auto in_range = [&](int64_t value) { return value >= least && value <= INT32_MAX; };
  if (given->size() != count || !std::ranges::all_of(*given, in_range)) {
    fail("attribute \"{}\" must be {} sizes from {} up, found {}", name, count, least,
         to_string(*given));
  }
  return *given;
}

struct Window {
  Dim size;
  int64_t stride, dilation, before, after;
  Dim reach() const { return (size - 1) * dilation + 1; }
};

std::vector<Window> windows_of(const Call& call, const Shape& kernel) {
  const size_t count = kernel.size();
  const auto strides = spatial_attribute(call, "strides", count, 1);
  const auto dilations = spatial_attribute(call, "dilations", count, 1);
  const auto pads = spatial_attribute(call, "pads", 2 * count, 0);
  const auto* declared = call.find<std::vector<int64_t>>("kernel_shape");
  if (declared && *declared != evaluate(kernel, call.facts.examples())) {
    fail("attribute \"kernel_shape\" is {}, but the weights give {}", to_string(*declared),
         call.facts.describe(kernel));
  }
  std::vector<Window> windows;
  for (size_t axis = 0; axis < count; ++axis) {
    if (!call.facts.at_least(kernel[axis], 1)) fail("the kernel is empty");
    windows.push_back(
        {kernel[axis], strides[axis], dilations[axis], pads[axis], pads[count + axis]});
  }
  return windows;
}

Value padded(Call& call, Value x, int axis, const Window& window) {
  const std::string_view mode =
      call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode == "VALID") return x;
  if (mode == "NOTSET")
    return pad_axis(call, x, axis, window.before, window.after, call.like(x, 0));
  Facts& facts = call.facts;
  const Dim& size = x->shape[axis];
  const Dim places = facts.floor_divide(size + window.stride - 1, window.stride);
  const Dim total = facts.max((places - 1) * window.stride + window.reach() - size, 0);
  const Dim before = facts.floor_divide(mode == "SAME_UPPER" ? total : total + 1, 2);
  return pad_axis(call, x, axis, before, total - before, call.like(x, 0));
}

Values convolve(Call& call) {
  Builder& builder = call.builder;
  Value x = call.input(0);
  call.require_rank(x, 3, 2 + kMostSpatialAxes, "input 0");
  const int rank = x->rank();
  const Value weights = call.input(1, rank);
  const int64_t groups = call.find<int64_t>("group") ? call.positive("group") : 1;
  const Dim& channels = weights->shape[1];  // in one group
  const Dim filters = call.divide_evenly(weights->shape[0], groups, "the number of filters");
  call.require_size(x->shape[1], channels * groups, "the number of input channels");
  const Shape kernel = part_of(weights->shape, 2, rank);
  const std::vector<Window> windows = windows_of(call, kernel);
  for (int axis = 2; axis < rank; ++axis) x = padded(call, x, axis, windows[axis - 2]);

  // The patches are [batch, group, places..., channel, kernel...].
  const Shape strides = dense_strides(x->shape);
  Shape places;
  Shape place_strides{strides[0], strides[1] * channels};
  Shape patch_strides{strides[1]};
  for (int axis = 2; axis < rank; ++axis) {
    const Window& window = windows[axis - 2];
    const Dim slack = x->shape[axis] - window.reach();
    call.require_not_negative(slack, "the padded size less the kernel's");
    places.push_back(call.facts.floor_divide(slack, window.stride) + 1);
    place_strides.push_back(strides[axis] * window.stride);
    patch_strides.push_back(strides[axis] * window.dilation);
  }
  const Dim batch = x->shape[0];
  const Shape patch = joined({channels}, kernel);
  const Value patches =
      builder.view(x, View::strided(joined(joined({batch, groups}, places), patch),
                                    joined(place_strides, patch_strides)));

  // With one group, the weights are a plain matrix, which backends pack.
  const Shape grouping = groups == 1 ? Shape{} : Shape{groups};
  const Value rows = builder.reshape(
      patches, joined(joined({batch}, grouping), {product(places), product(patch)}));
  const Value matrix = builder.reshape(weights, joined(grouping, {filters, product(patch)}));
  Value result = builder.matmul(rows, builder.swap_axes(matrix, -1, -2));
  if (call.optional(2)) {
    const Shape bias_shape = groups == 1 ? Shape{filters} : Shape{groups, 1, filters};
    result = call.add(result, builder.reshape(call.input(2, 1), bias_shape));
  }
  return {builder.reshape(builder.swap_axes(result, -1, -2),
                          joined({batch, weights->shape[0]}, places))};
}

constexpr Operator kOperators[] = {
    {"Conv", convolve, 2, 3,
     "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints"},
};

}  // namespace

Operators convolution_operators() { return kOperators; }

}  // namespace ingot
