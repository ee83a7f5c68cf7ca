// `embed`: a vector for each text, as JSON Lines or as the rows of an .npy file.
#include <span>

#include "arguments.h"
#include "io/console.h"
#include "io/npy.h"
#include "io/output_file.h"
#include "io/text_source.h"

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
  flush_results();
}

std::string matrix_header(size_t rows, size_t columns) {
  return npy_header(ingot::Type::float32,
                    {static_cast<int64_t>(rows), static_cast<int64_t>(columns)});
}

}  // namespace

Status execute(const EmbedArguments& arguments) {
  std::optional<OutputFile> file;
  if (arguments.output.path) {
    if (arguments.output.path->has_extension() && arguments.output.path->extension() != ".npy") {
      fail("{}: -o writes an .npy file; for JSON Lines, redirect standard output",
           arguments.output.path->string());
    }
    if (arguments.texts.id_field) fail("an .npy file has no place for --id-field; drop one option");
    file.emplace(*arguments.output.path);
  }
  TextSource source(arguments.texts, arguments.options.batch_size);
  ingot::Embedder embedder(arguments.model.load(), arguments.options);
  const size_t width = embedder.dimensions();
  if (file) file->append(matrix_header(0, width));

  size_t rows = 0, cut = 0;
  std::vector<float> vectors;
  for (Progress progress(source.total(), !file); const TextBatch* batch = source.next();) {
    vectors.resize(batch->texts.size() * width);
    cut += within(batch->origin, [&] { return embedder.encode(batch->texts, vectors.data()); });
    if (file) {
      file->append({reinterpret_cast<const char*>(vectors.data()), vectors.size() * sizeof(float)});
    } else {
      print_vectors(*batch, vectors, width);
    }
    rows += batch->texts.size();
    progress.advance(batch->texts.size());
  }
  if (file) {
    file->overwrite_start(matrix_header(rows, width));
    file->commit();
  }
  report_cut(cut, rows, "texts");
  return kDone;
}

}  // namespace run_model
