// Lets the Python tests call a tokenizer: `tokenizer_driver FILE` answers one JSON request a line.
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>

#include "text/tokenizer/tokenizer.h"

namespace {

using ingot::Tokenizer;
using nlohmann::json;

template <class Work>
double cpu_seconds(const Work& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

json encode(const Tokenizer& tokenizer, const json& request) {
  const auto texts = request.at("encode").get<std::vector<std::string>>();
  const auto run = [&](bool offsets) {
    const ingot::EncodeOptions options{request.at("special"), request.at("max_length"), offsets};
    return texts.size() == 1 ? tokenizer.encode(texts[0], options)
                             : tokenizer.encode_pair(texts[0], texts[1], options);
  };
  const ingot::Encoding plain = run(false), aligned = run(true);
  json offsets = json::array();
  for (const auto [begin, end] : aligned.offsets) offsets.push_back({begin, end});
  return {{"ids", plain.ids},
          {"aligned_ids", aligned.ids},
          {"type_ids", plain.type_ids},
          {"offsets", offsets},
          {"truncated", plain.truncated}};
}

json decode(const Tokenizer& tokenizer, const json& request) {
  const auto ids = request.at("decode").get<std::vector<int32_t>>();
  const bool skip = request.at("skip");
  const size_t context = request.at("context");
  ingot::StreamDecoder stream(tokenizer, std::span(ids).first(context), skip);
  std::vector<std::string> pieces;
  for (const int32_t id : std::span(ids).subspan(context)) pieces.push_back(stream.push(id));
  pieces.push_back(stream.finish());
  return {{"text", tokenizer.decode(ids, skip)}, {"pieces", pieces}};
}

json measure(const char* path, const json& request) {
  const auto texts = request.at("time").get<std::vector<std::string>>();
  std::optional<Tokenizer> tokenizer;
  std::vector<ingot::Encoding> encodings;
  json seconds;
  seconds["load"] = cpu_seconds([&] { tokenizer = Tokenizer::from_file(path); });
  seconds["encode"] = cpu_seconds([&] {
    for (const std::string& text : texts) encodings.push_back(tokenizer->encode(text));
  });
  seconds["decode"] = cpu_seconds([&] {
    for (const ingot::Encoding& encoding : encodings) tokenizer->decode(encoding.ids);
  });
  return seconds;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: tokenizer_driver FILE");
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  const Tokenizer tokenizer = Tokenizer::from_file(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    if (request.contains("encode")) std::cout << encode(tokenizer, request) << '\n';
    if (request.contains("decode")) std::cout << decode(tokenizer, request) << '\n';
    if (request.contains("time")) std::cout << measure(argv[1], request) << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
