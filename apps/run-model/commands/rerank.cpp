// `rerank`: the texts' scores against a query, best first.
#include <algorithm>

#include "arguments.h"
#include "io/console.h"
#include "io/text_source.h"

namespace run_model {
namespace {

struct Candidate : ingot::RankedText {
  std::string id;
};

// A heap with the worst on top, so that memory is bounded by `most` and not by the input.
void keep_best(std::vector<Candidate>& heap, Candidate candidate, size_t most) {
  heap.push_back(std::move(candidate));
  std::push_heap(heap.begin(), heap.end());
  if (heap.size() <= most) return;
  std::pop_heap(heap.begin(), heap.end());
  heap.pop_back();
}

}  // namespace

Status execute(const RerankArguments& arguments) {
  within("the query", [&] { require_utf8(arguments.query); });
  TextSource source(arguments.texts, arguments.options.batch_size);
  ingot::Reranker reranker(arguments.model.load(), arguments.options);

  size_t count = 0, cut = 0;
  std::vector<float> scores;
  std::vector<Candidate> best;
  for (Progress progress(source.total(), false); const TextBatch* batch = source.next();) {
    scores.resize(batch->texts.size());
    cut += within(batch->origin,
                  [&] { return reranker.score(arguments.query, batch->texts, scores.data()); });
    for (size_t i = 0; i < scores.size(); ++i) {
      keep_best(best, {{count++, scores[i]}, batch->ids[i]}, arguments.top_k);
    }
    progress.advance(scores.size());
  }
  std::sort_heap(best.begin(), best.end());
  for (const Candidate& each : best) {
    std::string line = fmt::format(R"({}"index":{},"score":)", open_result(each.id), each.index);
    append_json_number(line, each.score);
    print(line += "}\n");
  }
  flush_results();
  report_cut(cut, count, "pairs");
  return kDone;
}

}  // namespace run_model
