// docs/scaling.md gives the format. A change to it needs a new version, and the old must still
// open.
#include "shards/manifest.h"

#include <fstream>

#include <nlohmann/json.hpp>

#include "io/console.h"

namespace run_model {
namespace {

using nlohmann::json;

constexpr std::string_view kFormat = "ingot-shards";
constexpr size_t kVersion = 1;
constexpr size_t kLargestBytes = 4 << 20;

size_t count_in(const json& object, const char* key) {
  const json& value = object.at(key);
  if (!value.is_number_unsigned())
    fail("\"{}\": expected a count, found {}", key, value.type_name());
  return value;
}

Rows rows_in(const json& object) { return {count_in(object, "rows"), object.at("digest")}; }

Manifest from_json(const json& all) {
  if (!all.is_object() || all.value("format", "") != kFormat) fail("not a manifest of shards");
  if (const size_t version = count_in(all, "version"); version != kVersion) {
    fail("expected version {} of the format, found {}; use a newer run-model", kVersion, version);
  }
  // Field by field: GCC 14 may destroy part of a nested aggregate twice if an initialiser throws.
  Manifest manifest;
  all.at("command").get_to(manifest.job.command);
  all.at("model_digest").get_to(manifest.job.model_digest);
  all.at("options").get_to(manifest.job.options);
  manifest.shard_size = count_in(all, "shard_size");
  manifest.shards = count_in(all, "shards");
  manifest.done.count = count_in(all, "rows");
  all.at("rows_digest").get_to(manifest.done.digest);
  all.at("shards_digest").get_to(manifest.shards_digest);
  if (all.contains("dimensions")) manifest.job.dimensions = count_in(all, "dimensions");
  if (!all.at("input").is_null()) manifest.input = rows_in(all.at("input"));
  const size_t size = manifest.shard_size, rows = manifest.done.count;
  if (size == 0 || manifest.shards != rows / size + (rows % size != 0) ||
      (rows % size != 0 && !manifest.is_complete())) {
    fail("{} rows do not make {} shards of {}", rows, manifest.shards, size);
  }
  return manifest;
}

}  // namespace

Manifest Manifest::read(const std::filesystem::path& file) {
  return within(file.string(), [&] {
    if (!is_regular_file(file) || file_size(file) > kLargestBytes) fail("not a manifest of shards");
    std::ifstream stream(file);
    if (!stream) fail("cannot read it");
    try {
      return from_json(json::parse(stream));
    } catch (const json::exception& error) {
      fail("not a manifest of shards, or a damaged one: {}", error.what());
    }
  });
}

std::string Manifest::to_json() const {
  json all{{"format", kFormat},
           {"version", kVersion},
           {"command", job.command},
           {"model_digest", job.model_digest},
           {"options", job.options},
           {"input", input ? json{{"rows", input->count}, {"digest", input->digest}} : json()},
           {"shard_size", shard_size},
           {"shards", shards},
           {"shards_digest", shards_digest},
           {"rows", done.count},
           {"rows_digest", done.digest},
           {"complete", is_complete()}};
  if (job.dimensions) all["dimensions"] = *job.dimensions;
  return all.dump(2) + '\n';
}

std::vector<std::string> Manifest::files_of(size_t shard) const {
  const std::string stem = fmt::format("part-{:06}", shard);
  if (job.dimensions) return {stem + ".npy", stem + ".ids.jsonl"};
  return {stem + ".jsonl"};
}

}  // namespace run_model
