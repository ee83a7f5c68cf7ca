// Binds embedders, rerankers, classifiers, mask fillers and generators.
#include "options.h"
#include "tensors.h"

namespace ingot_python {
namespace {

using ingot::Classifier, ingot::Embedder, ingot::Generator, ingot::MaskFiller, ingot::Reranker;
using IdLists = std::vector<ingot::TokenIds>;

// The UTF-8 belongs to the string, and lasts as long.
std::string_view utf8_of(nb::handle text) {
  if (!nb::isinstance<nb::str>(text)) {
    throw nb::type_error(
        (std::string("expected a str, found ") + nb::inst_name(text).c_str()).c_str());
  }
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data == nullptr) throw nb::python_error();
  return {data, static_cast<size_t>(size)};
}

// A tuple, since another thread could change a list during the call.
std::vector<std::string_view> utf8_of_each(const nb::tuple& texts) {
  std::vector<std::string_view> views;
  views.reserve(texts.size());
  for (const nb::handle text : texts) views.push_back(utf8_of(text));
  return views;
}

float* room_for(size_t count, const DenseArray<float>& array) {
  if (array.size() != count) throw ingot::Error("the array of results has the wrong size");
  return array.data();
}

template <class Settings>
void read_batching(Options& options, Settings& settings) {
  options.read("max_length", settings.max_length);
  options.read("batch_size", settings.batch_size);
  if constexpr (requires { settings.prompt; }) {
    options.read("prompt", settings.prompt);
    options.read("prompt_name", settings.prompt_name);
  }
}

Embedder make_embedder(const ingot::Model& model, const nb::dict& given) {
  ingot::EmbedOptions settings;
  Options options(given);
  if (auto pooling = ingot::Pooling::mean;
      options.choose("pooling", {"mean", "cls", "max", "last", "mean_sqrt_length", "weighted_mean"},
                     pooling, INGOT_POOLING_MEAN)) {
    settings.pooling = pooling;
  }
  options.read("normalize", settings.normalize);
  options.read("dimensions", settings.dimensions);
  read_batching(options, settings);
  return released([&] { return Embedder(model, settings); });
}

size_t embed(Embedder& embedder, const nb::tuple& texts, const DenseArray<float>& vectors) {
  const auto views = utf8_of_each(texts);
  float* rows = room_for(views.size() * embedder.dimensions(), vectors);
  return released([&] { return embedder.encode(views, rows); });
}

void embed_tokens(Embedder& embedder, const IdLists& texts, const DenseArray<float>& vectors) {
  float* rows = room_for(texts.size() * embedder.dimensions(), vectors);
  run_released([&] { embedder.encode_tokens(texts, rows); });
}

Reranker make_reranker(const ingot::Model& model, const nb::dict& given) {
  ingot::RerankOptions settings;
  Options options(given);
  options.read("logits", settings.logits);
  read_batching(options, settings);
  return released([&] { return Reranker(model, settings); });
}

size_t rerank(Reranker& reranker, nb::handle query, const nb::tuple& texts,
              const DenseArray<float>& scores) {
  const std::string_view question = utf8_of(query);
  const auto views = utf8_of_each(texts);
  float* room = room_for(views.size(), scores);
  return released([&] { return reranker.score(question, views, room); });
}

Classifier make_classifier(const ingot::Model& model, const nb::dict& given) {
  ingot::ClassifyOptions settings;
  Options options(given);
  read_batching(options, settings);
  return released([&] { return Classifier(model, settings); });
}

nb::list classify(Classifier& classifier, const nb::tuple& texts) {
  const auto views = utf8_of_each(texts);
  nb::list results;
  for (const ingot::Classification& each : released([&] { return classifier.classify(views); })) {
    nb::list entities;
    for (const auto& [label, start, end, text, score] : each.entities) {
      entities.append(nb::make_tuple(label, score, start, end, text));
    }
    results.append(nb::make_tuple(each.label, each.score, each.scores, entities, each.truncated));
  }
  return results;
}

nb::list fill(MaskFiller& filler, nb::handle text, const nb::dict& given) {
  size_t top_k = 0;
  Options(given).read("top_k", top_k);
  nb::list masks;
  for (const auto& mask :
       released([&, view = utf8_of(text)] { return filler.fill(view, top_k); })) {
    nb::list candidates;
    for (const auto& [id, token, probability] : mask) {
      candidates.append(nb::make_tuple(to_str(token), id, probability));
    }
    masks.append(candidates);
  }
  return masks;
}

ingot::GenerateOptions generate_options(const nb::dict& given) {
  ingot::GenerateOptions settings;
  Options options(given);
  options.read("max_tokens", settings.max_tokens);
  options.read("temperature", settings.temperature);
  options.read("top_k", settings.top_k);
  options.read("top_p", settings.top_p);
  options.read("min_p", settings.min_p);
  options.read("repetition_penalty", settings.repetition_penalty);
  options.read("seed", settings.seed);
  options.read("stop", settings.stop);
  options.read("ignore_eos", settings.ignore_eos);
  options.read("batch_size", settings.batch_size);
  options.read("cache_tokens", settings.cache_tokens);
  options.refuse_others();
  return settings;
}

// A tuple of strings, or a list of lists of ids.
struct TextsOrIds {
  explicit TextsOrIds(nb::handle given) : are_texts(nb::isinstance<nb::tuple>(given)) {
    if (are_texts) {
      texts = utf8_of_each(nb::borrow<nb::tuple>(given));
    } else if (!nb::try_cast(given, ids)) {
      throw nb::type_error("expected sequences of token ids, each of 32 bits");
    }
  }

  bool are_texts;
  std::vector<std::string_view> texts;
  IdLists ids;
};

// Gives each prompt's text, tokens and finish. `listener` hears of each event meanwhile.
nb::list generate(Generator& generator, nb::handle given, const nb::dict& keywords,
                  const std::optional<nb::callable>& listener) {
  struct Continuation {
    std::string text;
    ingot::TokenIds tokens;
    int finish = 0;
  };
  const TextsOrIds prompts(given);
  const ingot::GenerateOptions options = generate_options(keywords);
  std::vector<Continuation> made(nb::len(given));
  const auto keep = [&](const ingot::GenerationEvent& event) {
    Continuation& own = made[event.prompt];
    own.text += event.text;
    if (event.token) own.tokens.push_back(*event.token);
    own.finish = static_cast<int>(event.finish);
    if (listener) {
      const nb::gil_scoped_acquire held;
      (*listener)(event.prompt, to_str(event.text), event.token, own.finish);
    }
    return true;
  };
  run_released([&] {
    prompts.are_texts ? generator.stream(prompts.texts, options, keep)
                      : generator.stream_tokens(prompts.ids, options, keep);
  });
  nb::list results;
  for (const auto& [text, tokens, finish] : made) {
    results.append(nb::make_tuple(to_str(text), tokens, finish));
  }
  return results;
}

nb::list score(Generator& generator, nb::handle given, const nb::dict& keywords) {
  const TextsOrIds texts(given);
  ingot::ScoreOptions settings;
  Options options(keywords);
  options.read("add_start_token", settings.add_start_token);
  options.read("stride", settings.stride);
  options.read("batch_size", settings.batch_size);
  options.read("cache_tokens", settings.cache_tokens);
  options.refuse_others();
  const auto scores = released([&] {
    return texts.are_texts ? generator.score(texts.texts, settings)
                           : generator.score_tokens(texts.ids, settings);
  });
  nb::list results;
  for (const auto& [ids, each, sum, perplexity] : scores) {
    results.append(nb::make_tuple(ids, each, sum, perplexity));
  }
  return results;
}

template <class Job, class... Others>
Job make_job(const ingot::Model& model, const Others&... others) {
  return released([&] { return Job(model, others...); });
}

ingot::Group join_ranks(uintptr_t communicator) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has no other way to give an address
  return released([&] { return ingot::Group::mpi(reinterpret_cast<const void*>(communicator)); });
}

}  // namespace

void bind_text_jobs(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Embedder>(module, "Embedder")
      .def_static("create", make_embedder)
      .def("dimensions", &Embedder::dimensions)
      .def("encode", embed)
      .def("encode_tokens", embed_tokens);
  nb::class_<Reranker>(module, "Reranker").def_static("create", make_reranker).def("score", rerank);
  nb::class_<Classifier>(module, "Classifier")
      .def_static("create", make_classifier)
      .def("type", [](const Classifier& self) { return static_cast<int>(self.type()); })
      .def("labels", &Classifier::labels)
      .def("classify", classify);
  nb::class_<MaskFiller>(module, "MaskFiller")
      .def_static("create", make_job<MaskFiller>)
      .def("fill", fill);
  nb::class_<ingot::Group>(module, "Group")
      .def_static("mpi", join_ranks)
      .def("rank", &ingot::Group::rank)
      .def("size", &ingot::Group::size)
      .def("threads", &ingot::Group::threads);
  nb::class_<Generator>(module, "Generator")
      .def_static("create", make_job<Generator>)
      .def_static("create_split", make_job<Generator, ingot::Group>)
      .def("generate", generate, "prompts"_a, "options"_a, "listener"_a.none())
      .def("score", score)
      .def("logits", [](Generator& self, const ingot::TokenIds& ids) {
        return SharedTensor{released([&] { return self.logits(ids); })};
      });
}

}  // namespace ingot_python
