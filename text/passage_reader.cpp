// Fills each batch with the next pieces. Where a passage is cut never depends on its neighbours.
#include "text/passage_reader.h"

#include <algorithm>
#include <numeric>

#include "runtime/error.h"

namespace ingot {
namespace {

struct Place {
  size_t passage = 0;
  int64_t position = 0;
};

struct Piece {
  size_t passage;
  int64_t first_row, end;  // in the passage
};

class Reader {
 public:
  Reader(LanguageModel& model, std::span<const Passage> passages, const ReadingLimits& limits)
      : model_(model), passages_(passages), limits_(limits), pages_(limits.sequences) {
    size_t longest = 0;
    for (const Passage& passage : passages) longest = std::max(longest, passage.ids.size());
    counting_.resize(longest);
    std::iota(counting_.begin(), counting_.end(), 0);
    model.release_all();
  }

  void read(TokenJob job, const RowCallback& callback) {
    for (Place place; place.passage < passages_.size();) {
      const Place next = fill_batch(place, job.cached);
      if (!model_.session().run(job, requests_)) {
        job.cached = false;
        continue;
      }
      for (size_t i = 0; i < pieces_.size(); ++i) {
        const auto [passage, first_row, end] = pieces_[i];
        const std::span<const float> rows = model_.session().numbers(i);
        for (int64_t row = first_row; row < end; ++row) {
          const size_t width = rows.size() / (end - first_row);
          callback(passage, row, rows.subspan((row - first_row) * width, width));
        }
        if (end == std::ssize(passages_[passage].ids)) model_.release(pages_[i]);
      }
      place = next;
    }
  }

 private:
  // A piece that leaves some of its passage has a batch to itself, so a passage that is begun
  // always comes first, and finds its pages there.
  Place fill_batch(Place place, bool cached) {
    requests_.clear();
    pieces_.clear();
    int64_t room = limits_.piece;
    while (place.passage < passages_.size() && pieces_.size() < limits_.sequences) {
      const auto [ids, first_wanted] = passages_[place.passage];
      const int64_t start = cached ? place.position : std::max(place.position, first_wanted);
      const int64_t end = std::min(start + limits_.piece, std::ssize(ids));
      const int64_t past = cached ? start : 0;
      const bool lacks_pages = cached && model_.pages().in_use() + pages_for(end) > limits_.pages;
      if (!pieces_.empty() && (end - past > room || lacks_pages)) break;

      std::vector<int32_t>& pages = pages_[pieces_.size()];
      if (cached) model_.pages().extend(pages, end);
      const int64_t first_row = std::clamp(first_wanted, start, end);
      pieces_.push_back({place.passage, first_row, end});
      requests_.push_back({.ids = ids.subspan(past, end - past),
                           .rows = std::span(counting_).subspan(first_row - past, end - first_row),
                           .past = past,
                           .pages = pages});
      if (end < std::ssize(ids)) return {place.passage, end};
      room -= end - past;
      place = {place.passage + 1, 0};
    }
    return place;
  }

  LanguageModel& model_;
  std::span<const Passage> passages_;
  ReadingLimits limits_;
  std::vector<int64_t> counting_;
  std::vector<std::vector<int32_t>> pages_;  // by place in the batch
  std::vector<Piece> pieces_;
  std::vector<TokenRequest> requests_;
};

}  // namespace

void read_passages(LanguageModel& model, TokenJob job, std::span<const Passage> passages,
                   const ReadingLimits& limits, const RowCallback& callback) {
  Reader(model, passages, limits).read(job, callback);
}

Tensor read_logits(LanguageModel& model, std::span<const int32_t> ids, int64_t piece) {
  if (ids.empty()) fail("expected 1 token or more, found none");
  model.check_fits(ids, INT32_MAX, "text", 1);
  const TokenJob job = model.job_for(Readout::rows);
  const Passage whole{ids};
  Tensor logits;
  read_passages(model, job, {&whole, 1}, {job.cached ? piece : std::ssize(ids)},
                [&](size_t /*passage*/, int64_t position, std::span<const float> row) {
                  const int64_t width = std::ssize(row);
                  if (position == 0) logits = Tensor::zeros(DType::f32, {std::ssize(ids), width});
                  std::ranges::copy(row, logits.as<float>() + position * width);
                });
  return logits;
}

}  // namespace ingot
