// Lowers Resize, one axis at a time, to a Gather of taps and their weighted sum.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "loader/operators/movement.h"

namespace ingot {
namespace {

constexpr double kMostTaps = 1 << 22;  // in one axis's table
constexpr double kWorkPerTap = 4;

struct AxisResize {
  int axis;
  int64_t from;  // the input's size
  double to;     // the result's size, a whole number
  double scale;
  double start = 0, end = 1;  // of the region of interest
};

std::string_view transformation(const Call& call) {
  if (call.opset() < 11) return "asymmetric";
  return call.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

// Where in the input an element of the result lies.
double source_position(std::string_view mode, const AxisResize& resize, double index) {
  const auto from = static_cast<double>(resize.from);
  const double fraction = resize.to > 1 ? index / (resize.to - 1) : 0;
  const double centre = (index + 0.5) / resize.scale;
  if (mode == "asymmetric") return index / resize.scale;
  if (mode == "align_corners") return fraction * (from - 1);
  if (mode == "tf_half_pixel_for_nn") return centre;
  if (mode == "pytorch_half_pixel" && resize.to == 1) return 0;
  if (mode == "half_pixel_symmetric") return centre - 0.5 + (from - resize.to / resize.scale) / 2;
  if (mode == "tf_crop_and_resize") {
    return std::lerp(resize.start, resize.end, resize.to > 1 ? fraction : 0.5) * (from - 1);
  }
  return centre - 0.5;
}

double rounded(std::string_view mode, double position) {
  if (mode == "floor") return std::floor(position);
  if (mode == "ceil") return std::ceil(position);
  return mode == "round_prefer_ceil" ? std::floor(position + 0.5) : std::ceil(position - 0.5);
}

// Keys' cubic convolution kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

int64_t inside(double index, int64_t size) {
  return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(size - 1)));
}

Value nearest(Call& call, Value x, const AxisResize& resize, const std::vector<double>& positions) {
  std::string_view mode =
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (call.opset() < 11) mode = resize.scale < 1 ? "ceil" : "floor";
  std::vector<int64_t> indices;
  indices.reserve(positions.size());
  for (const double position : positions) {
    indices.push_back(inside(rounded(mode, position), resize.from));
  }
  const Tensor table = Tensor::of_integers(DType::i64, {std::ssize(indices)}, indices);
  return call.builder.gather(x, call.builder.constant(table), resize.axis);
}

Value interpolated(Call& call, Value x, const AxisResize& resize,
                   const std::vector<double>& positions, bool cubic) {
  Builder& builder = call.builder;
  require_float(x);
  // Antialiasing stretches the kernel over all the elements that shrink into one.
  const double stretch = call.flag("antialias") ? std::max(1 / resize.scale, 1.0) : 1;
  const double radius = std::ceil((cubic ? 2 : 1) * stretch);
  if (2 * radius * std::max(resize.to, 1.0) > kMostTaps) {
    fail("axis {} needs more than {} weights", resize.axis, kMostTaps);
  }
  const auto taps = static_cast<int64_t>(2 * radius);
  const double a = call.real("cubic_coeff_a", -0.75F);
  const bool exclude_outside = call.flag("exclude_outside");

  builder.folding().spend(kWorkPerTap * 2 * radius * resize.to);
  std::vector<int64_t> indices;
  std::vector<double> weights;
  for (const double position : positions) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const double index = std::floor(position) - radius + 1 + tap;
      const double distance = std::abs(index - position) / stretch;
      indices.push_back(inside(index, resize.from));
      const double weight = cubic ? cubic_weight(distance, a) : std::max(1 - distance, 0.0);
      weights.push_back(exclude_outside && indices.back() != index ? 0 : weight);
    }
    const std::span<double> row = std::span(weights).last(taps);
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& weight : row) weight /= total == 0 ? 1 : total;
  }

  std::vector<int64_t> shape{std::ssize(positions), taps};
  const Value gathered = builder.gather(
      x, builder.constant(Tensor::of_integers(DType::i64, shape, indices)), resize.axis);
  shape.resize(gathered->rank() - resize.axis, 1);
  const Value terms =
      call.multiply(gathered, builder.constant(Tensor::of_numbers(x->type, shape, weights)));
  return builder.reduce(Reduction::sum, terms, {resize.axis + 1}, false);
}

std::vector<double> source_positions(const Call& call, const AxisResize& resize) {
  const bool in_range = resize.to >= 0 && resize.to <= kMostTaps;
  if (!in_range || (resize.from == 0 && resize.to > 0)) {
    fail("axis {} cannot be resized from {} to {}", resize.axis, resize.from, resize.to);
  }
  call.builder.folding().spend(kWorkPerTap * resize.to);
  const std::string_view mode = transformation(call);
  std::vector<double> positions(static_cast<size_t>(resize.to));
  for (size_t index = 0; index < positions.size(); ++index) {
    // In f32, as scales are given: a position that is whole in those must not round down.
    positions[index] = static_cast<float>(source_position(mode, resize, index));
    if (!std::isfinite(positions[index])) fail("the region of interest is not finite");
  }
  return positions;
}

bool is_given(const Call& call, size_t index) {
  return call.optional(index) && !call.facts.equal(call.input(index)->count(), 0);
}

// Leaves out the axes that stay as they are, so that their sizes stay symbolic.
std::vector<AxisResize> plan_resizes(Call& call) {
  const Value x = call.input(0);
  const std::vector<int> axes = call.axes(kAnyNumber, x->rank()).value_or(axis_range(0, x->rank()));
  const size_t scales_input = call.opset() < 11 ? 1 : 2;
  const bool by_sizes = is_given(call, 3);
  if (by_sizes == is_given(call, scales_input)) fail("needs either scales or sizes");
  const Shape sizes = by_sizes ? call.dims(3) : Shape{};
  const std::vector<double> scales = by_sizes ? std::vector<double>{} : call.numbers(scales_input);
  call.require_size(std::ssize(sizes) + std::ssize(scales), std::ssize(axes),
                    "the number of scales or sizes");
  const bool crops = transformation(call) == "tf_crop_and_resize";
  const std::vector<double> region = crops ? call.numbers(1) : std::vector<double>{};
  if (crops) call.require_size(std::ssize(region), 2 * std::ssize(axes), "the length of roi");
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool keeps_aspect = by_sizes && policy != "stretch";

  std::vector<AxisResize> resizes;
  for (size_t index = 0; index < axes.size(); ++index) {
    AxisResize resize{axes[index]};
    if (crops) resize.start = region[index];
    if (crops) resize.end = region[axes.size() + index];
    const Dim& size = x->shape[resize.axis];
    const bool same_size = by_sizes ? call.facts.equal(sizes[index], size) : scales[index] == 1;
    if (same_size && resize.start == 0 && resize.end == 1 && !keeps_aspect) continue;
    resize.from = call.facts.pin(size);
    if (by_sizes) {
      resize.to = static_cast<double>(call.facts.pin(sizes[index]));
      resize.scale = resize.to / std::max<int64_t>(resize.from, 1);
    } else {
      resize.scale = scales[index];
      if (!(resize.scale > 0)) fail("a scale must be positive, found {}", resize.scale);
      resize.to = std::floor(static_cast<float>(resize.scale * resize.from));
    }
    resizes.push_back(resize);
  }
  if (keeps_aspect && !resizes.empty()) {
    const auto [least, most] = std::ranges::minmax(resizes, {}, &AxisResize::scale);
    for (AxisResize& resize : resizes) {
      resize.scale = policy == "not_larger" ? least.scale : most.scale;
      resize.to = std::round(resize.scale * resize.from);
    }
  }
  return resizes;
}

Values resize(Call& call) {
  Value x = call.input(0);
  const std::string_view mode = call.choice("mode", {"nearest", "linear", "cubic"});
  const bool crops = transformation(call) == "tf_crop_and_resize";
  Value within = nullptr;
  for (const AxisResize& resize : plan_resizes(call)) {
    const std::vector<double> positions = source_positions(call, resize);
    x = mode == "nearest" ? nearest(call, x, resize, positions)
                          : interpolated(call, x, resize, positions, mode == "cubic");
    if (!crops) continue;
    std::vector<int64_t> flags;
    flags.reserve(positions.size());
    for (const double position : positions) {
      flags.push_back(position >= 0 && position <= resize.from - 1 ? 1 : 0);
    }
    const Value table =
        call.builder.constant(Tensor::of_integers(DType::boolean, {std::ssize(flags)}, flags));
    within = call.both(within, along_axis(call, table, resize.axis, x->rank()));
  }
  return {within ? call.where(within, x, call.real("extrapolation_value", 0)) : x};
}

constexpr Operator kOperators[] = {
    {"Resize", resize, 1, 4,
     "mode:string coordinate_transformation_mode:string nearest_mode:string cubic_coeff_a:float "
     "exclude_outside:int extrapolation_value:float antialias:int axes:ints "
     "keep_aspect_ratio_policy:string"},
};

}  // namespace

Operators resize_operators() { return kOperators; }

}  // namespace ingot
