// `embed`: a vector for each text, as JSON Lines, or as the rows of an .npy file or of shards.
#include <span>

#include "arguments.h"
#include "io/npy.h"
#include "shards/results.h"

namespace run_model {
namespace {

void print_vectors(const TextBatch& batch, std::span<const float> vectors, size_t width) {
  for (size_t i = 0; i < batch.texts.size(); ++i) {
    std::string line = open_result(batch.ids[i]) + "\"embedding\":[";
    for (const float value : vectors.subspan(i * width, width)) {
      if (!line.ends_with('[')) line += ',';
      append_json_number(line, value);
    }
    print(line += "]}\n");
  }
}

ShardJob job_of(const EmbedArguments& arguments, const ingot::Model& model, size_t width) {
  const ingot::EmbedOptions& given = arguments.options;
  ShardJob job = shard_job("embed", arguments.model, model);
  job.dimensions = width;
  for (const auto& [name, pooling] : kPoolings) {
    if (given.pooling == pooling) job.options["--pooling"] = name;
  }
  if (given.normalize) job.options[*given.normalize ? "--normalize" : "--no-normalize"] = "";
  if (given.prompt) job.options["--prompt"] = json_string(*given.prompt);
  if (given.prompt_name) job.options["--prompt-name"] = json_string(*given.prompt_name);
  job.add_count("--dimensions", given.dimensions);
  job.add_count("--max-length", given.max_length);
  return job;
}

}  // namespace

Status execute(const EmbedArguments& arguments) {
  const std::optional<Path>& path = arguments.output.path;
  std::optional<OutputFile> file;
  if (!wants_shards(arguments.output, true) && path) {
    if (path->has_extension() && path->extension() != ".npy") {
      fail("{}: -o writes an .npy file; for JSON Lines, redirect standard output", path->string());
    }
    if (arguments.texts.id_field) {
      fail("an .npy file has no place for --id-field; drop it, or write shards with -o DIR/");
    }
    file.emplace(*path);
  }
  TextSource source(arguments.texts, arguments.options.batch_size);
  const ingot::Model model = arguments.model.load();
  ingot::Embedder embedder(model, arguments.options);
  const size_t width = embedder.dimensions();
  if (file) file->append(npy_matrix_header(0, width));

  size_t count = 0, cut = 0;
  std::vector<float> vectors;
  const auto describe = [&] { return job_of(arguments, model, width); };
  for (Results results(source, arguments.output, describe, !file);
       const TextBatch* batch = results.next();) {
    vectors.resize(batch->texts.size() * width);
    cut += within(batch->origin, [&] { return embedder.encode(batch->texts, vectors.data()); });
    const std::string_view bytes(reinterpret_cast<const char*>(vectors.data()),
                                 vectors.size() * sizeof(float));
    if (file) {
      file->append(bytes);
    } else if (path) {
      results.append(bytes);
    } else {
      print_vectors(*batch, vectors, width);
    }
    count += batch->texts.size();
  }
  if (file) {
    file->overwrite_start(npy_matrix_header(count, width));
    file->commit();
  }
  report_cut(cut, count, "texts");
  return kDone;
}

}  // namespace run_model
