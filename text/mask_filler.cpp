// Computes logits only at the masks.
#include "text/mask_filler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/error.h"
#include "text/model_kind.h"

namespace ingot {
MaskFiller::MaskFiller(std::shared_ptr<const TextModel> model)
    : model_(std::move(model)), session_(model_->tokens()) {
  const ModelHead head = head_of(*model_);
  if (head.kind == ModelKind::language_model) model_->tokenizer();  // which may be all it lacks
  if (head.kind != ModelKind::masked_language_model) refuse_job(*model_, head);
  mask_ = *model_->mask_token();
  job_ = {head.output, Readout::rows};
  max_length_ = model_->max_text_length(job_).value_or(INT32_MAX);
}

std::vector<std::vector<MaskCandidate>> MaskFiller::fill(std::string_view text, size_t count) {
  const Tokenizer& tokenizer = model_->tokenizer();
  const Encoding encoding = tokenizer.encode(text);
  std::vector<int64_t> masks;
  for (int64_t i = 0; i < std::ssize(encoding.ids); ++i) {
    if (encoding.ids[i] == tokenizer.token_to_id(mask_)) masks.push_back(i);
  }
  if (masks.empty()) fail("the text has no {} to fill", mask_);
  if (encoding.ids.size() > max_length_) {
    fail("the text needs {} positions, but the model has {}", encoding.ids.size(), max_length_);
  }
  const TokenRequest request{.ids = encoding.ids, .type_ids = encoding.type_ids, .rows = masks};
  session_.run(job_, std::span(&request, 1));

  const size_t width = session_.numbers(0).size() / masks.size();
  std::vector<std::vector<MaskCandidate>> results(masks.size());
  std::vector<int32_t> order(width);
  for (size_t mask = 0; mask < masks.size(); ++mask) {
    const std::span<const float> logits = session_.numbers(0).subspan(mask * width, width);
    const float largest = std::ranges::max(logits);
    double total = 0;
    for (const float logit : logits) total += std::exp(logit - largest);
    if (std::isnan(total)) fail("the model's logits are not numbers");
    std::iota(order.begin(), order.end(), 0);
    const auto end = order.begin() + static_cast<ptrdiff_t>(std::min(count, width));
    std::ranges::partial_sort(order, end, {},
                              [&](int32_t id) { return std::pair(-logits[id], id); });
    for (auto id = order.begin(); id != end; ++id) {
      results[mask].push_back({*id, tokenizer.decode(std::span(&*id, 1), false),
                               static_cast<float>(std::exp(logits[*id] - largest) / total)});
    }
  }
  return results;
}

}  // namespace ingot
