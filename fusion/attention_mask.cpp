// Reduces any mask to `gate * score + bias`, and finds the band outside which it hides every key.
#include "fusion/attention_mask.h"

#include "fusion/known_values.h"
#include "fusion/mask_reader.h"

namespace ingot {
namespace {

using Kind = ScoreStep::Kind;

// In f32, adding any real score to a number this low leaves the number.
constexpr double kAbsorbsScores = -1e30;

struct Mask {
  Value gate, bias;
};

Mask read_mask(Builder& builder, MaskReader& reader, const std::vector<ScoreStep>& steps,
               MaskReader::Regions regions) {
  const auto number = [&](double x) { return builder.filled(DType::f32, x, {1, 1, 1, 1}); };
  auto [gate, bias] = Mask{number(1), number(0)};
  for (const ScoreStep& step : steps) {
    Values x;
    for (const Trace& operand : step.operands) x.push_back(reader.read(operand, regions));
    const auto select = [&](Value kept, Value replacement) {
      if (step.kind == Kind::keep_unless) std::swap(kept, replacement);
      return builder.apply(Function::where, {x[0], kept, replacement});
    };
    switch (step.kind) {
      case Kind::tanh:
        break;
      case Kind::scale:
        bias = builder.apply(Function::multiply, bias, step.factor);
        break;
      case Kind::add:
        bias = builder.apply(Function::add, {bias, x[0]});
        break;
      case Kind::subtract:
        bias = builder.apply(Function::subtract, {bias, x[0]});
        break;
      case Kind::multiply:
        gate = builder.apply(Function::multiply, {gate, x[0]});
        if (uniform_number(bias) != 0) bias = builder.apply(Function::multiply, {bias, x[0]});
        break;
      case Kind::at_least:
        bias = builder.apply(Function::max, {bias, x[0]});
        break;
      case Kind::keep_if:
      case Kind::keep_unless:
        gate = select(gate, number(0));
        bias = select(bias, x[1]);
        break;
    }
  }
  return {gate, bias};
}

struct Hidden {
  float score;
  bool replaces;
  bool operator==(const Hidden&) const = default;
};

std::optional<Hidden> as_hidden(const Mask& mask) {
  const double bias = uniform_number(mask.bias).value_or(0);
  const auto gate = uniform_number(mask.gate);
  if (bias <= kAbsorbsScores) return Hidden{static_cast<float>(bias), true};
  if (!(bias <= ScoreRule::kMaskedScore) || (gate != 0 && gate != 1)) return std::nullopt;
  return Hidden{static_cast<float>(bias), gate == 0};
}

void apply_scales(const std::vector<ScoreStep>& steps, ScoreRule& rule) {
  double scale = rule.scale;
  double softcap = 0;
  for (const ScoreStep& step : steps) {
    scale *= step.factor;
    softcap = step.kind == Kind::tanh ? 1 : softcap * step.factor;
  }
  rule.scale = static_cast<float>(scale);
  rule.softcap = static_cast<float>(softcap);
}

}  // namespace

void apply_score_steps(Builder& builder, const std::vector<ScoreStep>& steps, Attention& attention,
                       Values& inputs) {
  apply_scales(steps, attention.rule);
  MaskReader reader(builder);
  for (const ScoreStep& step : steps) {
    for (const Trace& operand : step.operands) reader.survey(operand);
  }

  // Trims regions off both ends, for as long as they hide keys in one and the same way.
  MaskReader::Regions band{0, reader.limits().size()};
  std::optional<Hidden> outside;
  const auto trims = [&](size_t region) {
    if (band.first == band.last) return false;
    const auto hidden = as_hidden(read_mask(builder, reader, steps, {region, region}));
    if (!outside) outside = hidden;
    return hidden && hidden == outside;
  };
  while (trims(band.last)) attention.band_high = reader.limits()[--band.last];
  while (trims(band.first)) attention.band_low = reader.limits()[band.first++] + 1;
  if (outside) {
    attention.rule.outside = outside->score;
    attention.rule.outside_replaces = outside->replaces;
  }

  const Shape scores{attention.batch, attention.heads, attention.queries, attention.keys};
  const auto add_operand = [&](Value value) {
    const Trace trace{value, View::broadcast(value->shape, scores)};
    const Trace source = trace.through_views(builder.facts());
    const bool in_rows = stride_of(source.view.axes[3]) == stride_of(trace.view.axes[3]);
    const StridedOperand operand = strided_operand(builder, in_rows ? source : trace, false);
    inputs.push_back(operand.value);
    return operand.strides;
  };
  const Mask mask = read_mask(builder, reader, steps, band);
  if (uniform_number(mask.bias) != 0) attention.bias = add_operand(mask.bias);
  if (uniform_number(mask.gate) != 1) attention.gate = add_operand(mask.gate);
}

}  // namespace ingot
