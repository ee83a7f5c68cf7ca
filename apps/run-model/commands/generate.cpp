// `generate`: streams each prompt's continuation, in input order.
#include <random>

#include <fmt/ranges.h>

#include "arguments.h"
#include "io/console.h"
#include "io/shared_texts.h"

namespace run_model {
namespace {

using ingot::Finish;

const char* name_of(Finish finish) {
  if (finish == Finish::end_token) return "end_token";
  if (finish == Finish::stop_string) return "stop_string";
  if (finish == Finish::cache_full) return "cache_full";
  return finish == Finish::max_tokens ? "max_tokens" : "last_position";
}

// Prompts run together. The earliest unfinished one streams, and the others wait their turn.
class OrderedPrinter {
 public:
  OrderedPrinter(const TextBatch& batch, bool json, Progress& progress)
      : batch_(batch), json_(json), progress_(progress), results_(batch.texts.size()) {}

  bool operator()(const ingot::GenerationEvent& event) {
    Result& result = results_[event.prompt];
    result.text += event.text;
    if (event.token) result.tokens.push_back(*event.token);
    result.finish = event.finish;
    if (event.prompt == next_) print_what_is_due();
    return true;
  }

 private:
  struct Result {
    std::string text;
    ingot::TokenIds tokens;
    Finish finish = Finish::not_yet;
  };

  void print_what_is_due() {
    for (; next_ < results_.size(); ++next_) {
      Result& result = results_[next_];
      if (!json_) print(std::exchange(result.text, ""));
      if (result.finish == Finish::not_yet) break;
      if (json_) {
        print(fmt::format(R"({}"text":{},"tokens":[{}],"finish":"{}"}})",
                          open_result(batch_.ids[next_]), json_string(result.text),
                          fmt::join(result.tokens, ","), name_of(result.finish)));
      }
      print("\n");
      warn_if_cut(result.finish);
      progress_.advance(1);
    }
    flush_results();
  }

  // A JSON line tells of the last position itself. A full cache is not the model's doing.
  void warn_if_cut(Finish finish) const {
    if (finish != Finish::cache_full && (json_ || finish != Finish::last_position)) return;
    flush_results();
    report_warning(fmt::format("prompt {} stopped {}", batch_.first + next_ + 1,
                               finish == Finish::cache_full
                                   ? "because it filled the cache; raise --cache-tokens"
                                   : "at the model's last position"));
  }

  const TextBatch& batch_;
  bool json_;
  Progress& progress_;
  std::vector<Result> results_;
  size_t next_ = 0;
};

// A stale copy on one host would give wrong text in silence.
ingot::Model load_on_each_rank(ModelArguments arguments, const ingot::Group& group) {
  if (arguments.options.threads == 0) arguments.options.threads = group.threads();
  ingot::Model model = arguments.load();
  if (group.size() == 1) return model;
  const std::string digest = model.digest();
  if (group.broadcast(digest) != digest) {
    fail("{}: the model's files differ from rank 0's", model.file().string());
  }
  return model;
}

// Only rank 0 prints.
void generate(const GenerateArguments& arguments, const ingot::Group& group) {
  ingot::GenerateOptions options = arguments.options;
  options.seed = arguments.seed ? *arguments.seed : std::random_device()();
  SharedTexts source(arguments.texts, options.batch_size, group);
  ingot::Generator generator(load_on_each_rank(arguments.model, group), group);
  group.broadcast("");  // so that a rank that has failed need not wait for the first text
  for (Progress progress(source.total(), true); const TextBatch* batch = source.next();) {
    options.first_prompt = batch->first;
    if (group.rank() > 0) {
      generator.stream(batch->texts, options, [](const auto& /*event*/) { return true; });
      continue;
    }
    // The library numbers prompts across batches, so its messages lack only the file.
    const auto stream = [&] {
      generator.stream(batch->texts, options, OrderedPrinter(*batch, arguments.json, progress));
    };
    arguments.texts.input ? within(batch->origin, stream) : stream();
  }
}

}  // namespace

Status execute(const GenerateArguments& arguments) {
  const ingot::Group group = arguments.context_parallel ? ingot::Group::mpi() : ingot::Group();
  if (group.rank() > 0) ingot_set_log_callback(nullptr, nullptr);
  try {
    generate(arguments, group);
    return kDone;
  } catch (const std::exception& error) {
    group.report(error.what());
    // Rank 0 may never hear of a failure that broke the group.
    if (group.rank() == 0 || group.is_broken()) throw;
    return kBadInput;
  }
}

}  // namespace run_model
