// Files, tensors and external data.
#include <numeric>

#include "loader/source.h"
#include "tests/loader/files.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Parsing = ModelFiles;

constexpr int kLarge = 5000;

std::string counting_bytes(size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return {reinterpret_cast<const char*>(values.data()), count * sizeof(float)};
}

void make_counting(onnx::TensorProto& tensor, int count) {
  tensor.clear_float_data();
  tensor.set_dims(0, count);
  tensor.set_raw_data(counting_bytes(count));
}

onnx::ModelProto giving_initializer() {
  return model_of("g () => (float[N] w) <float[1] w = {0}> {}");
}

onnx::ModelProto with_external(const std::map<std::string, std::string>& entries) {
  onnx::ModelProto model = giving_initializer();
  onnx::TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
  tensor.set_dims(0, kLarge);
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : entries) {
    auto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model;
}

// Outlives the model and the graph.
Tensor only_constant(const OnnxModel& model) { return lower_for(model, {})->outputs[0]->constant; }

void expect_mapped_counting(const Tensor& tensor, double first = 0) {
  EXPECT_TRUE(tensor.mapped);
  ASSERT_EQ(tensor.count(), kLarge);
  EXPECT_EQ(tensor.get<double>(kLarge - 1), first + kLarge - 1);
}

TEST_F(Parsing, NamesTheFileAndTheCause) {
  const std::string good = giving_initializer().SerializeAsString();
  for (const auto& [bytes, cause] : std::map<std::string, std::string>{
           {"", "empty"},
           {"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS pointer"},
           {"<!DOCTYPE html>", "not an ONNX file"},
           {"\x08\x07", "no graph"},
           {good.substr(0, 12), "truncated"}}) {
    EXPECT_THAT([&] { OnnxModel(write(bytes)); }, FailsWith("model.onnx: ", cause));
  }
  EXPECT_THAT([&] { OnnxModel(folder / "absent.onnx"); }, FailsWith("absent.onnx"));
}

TEST_F(Parsing, EveryTruncationIsRefused) {
  onnx::ModelProto model = giving_initializer();
  model.mutable_opset_import()->DeleteSubrange(1, 2);
  const std::string bytes = model.SerializeAsString();
  for (size_t size = 1; size < bytes.size(); ++size) {
    EXPECT_THAT([&] { OnnxModel(write(bytes.substr(0, size))); }, FailsWith("truncated")) << size;
  }
}

TEST_F(Parsing, ReadsPorts) {
  const OnnxModel model = load(R"(
      g (int32[batch, 3, ?] x, float16[] any, float w) => (int32[batch, 3, ?] x) <float w = {1}> {})");
  ASSERT_EQ(model.inputs().size(), 3);
  const Port& x = model.inputs()[0];
  EXPECT_EQ(x.type, DType::i32);
  EXPECT_EQ(x.shape->at(0).name, "batch");
  EXPECT_EQ(x.shape->at(1).value, 3);
  EXPECT_FALSE(x.shape->at(2).value);
  EXPECT_FALSE(x.has_default);
  EXPECT_FALSE(model.inputs()[1].shape);
  EXPECT_TRUE(model.inputs()[2].has_default);
}

TEST_F(Parsing, RefusesTypesByName) {
  EXPECT_THAT([&] { load("g (string[1] x) => (string[1] x) {}"); },
              FailsWith("input \"x\"", "STRING"));
  EXPECT_THAT([&] { load("g (seq(float[1]) x) => (float[1] x) {}"); }, FailsWith("dense tensor"));
}

TEST_F(Parsing, MapsLargeTensorsAndAlignsSmallOnes) {
  onnx::ModelProto model = giving_initializer();
  make_counting(*model.mutable_graph()->mutable_initializer(0), kLarge);
  const Tensor large = only_constant(load(model));
  expect_mapped_counting(large);

  make_counting(*model.mutable_graph()->mutable_initializer(0), 3);
  const Tensor small = only_constant(load(model));
  EXPECT_FALSE(small.mapped);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(small.data) % alignof(float), 0);
  EXPECT_THAT(elements(small), ElementsAre(0, 1, 2));
}

TEST_F(Parsing, MapsAConstantInASubgraphInAFunction) {
  onnx::ModelProto model = model_of(R"(
      g () => (float[N] y) <bool yes = {1}> { y = local.Pick(yes) }
      <domain: "local", opset_import: ["" : 21]>
      Pick (c) => (y) {
        y = If <then_branch = t () => (a) { a = Constant <value = float[1] {0}> () },
                else_branch = e () => (b) { b = Constant <value = float[1] {0}> () }> (c)
      })");
  auto& branch = *model.mutable_functions(0)->mutable_node(0)->mutable_attribute(0)->mutable_g();
  make_counting(*branch.mutable_node(0)->mutable_attribute(0)->mutable_t(), kLarge);
  expect_mapped_counting(only_constant(load(model)));
}

TEST_F(Parsing, ReadsTypedFields) {
  const auto results = run_by_reference(load(R"(
      g () => (int8[2] a, uint32[1] b, double[1] c, bool[2] d, int64[1] e)
      <int8[2] a = {-3, 4}, uint32[1] b = {4000000000}, double[1] c = {0.1}, bool[2] d = {0, 1},
       int64[1] e = {-5}> {})"),
                                        {});
  EXPECT_THAT(elements(results[0]), ElementsAre(-3, 4));
  EXPECT_THAT(elements(results[1]), ElementsAre(4e9));
  EXPECT_THAT(elements(results[2]), ElementsAre(0.1));
  EXPECT_THAT(elements(results[3]), ElementsAre(0, 1));
  EXPECT_THAT(elements(results[4]), ElementsAre(-5));
}

TEST_F(Parsing, RefusesDataOfTheWrongSize) {
  onnx::ModelProto model = giving_initializer();
  onnx::TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
  tensor.set_dims(0, int64_t{1} << 34);
  EXPECT_THAT([&] { load(model); }, FailsWith("initializer \"w\"", "found 1"));
  tensor.set_dims(0, 3);
  tensor.set_raw_data("12345");
  EXPECT_THAT([&] { load(model); }, FailsWith("needs 12 bytes", "found 5"));
  tensor.set_dims(0, -1);
  EXPECT_THAT([&] { load(model); }, FailsWith("initializer \"w\"", "-1"));
}

TEST_F(Parsing, LimitsNestingAndNodes) {
  onnx::ModelProto model = giving_initializer();
  onnx::GraphProto* graph = model.mutable_graph();
  for (int depth = 0; depth < kMaxNesting; ++depth) {
    graph = graph->add_node()->add_attribute()->mutable_g();
  }
  EXPECT_THAT([&] { load(model); }, FailsWith("nest more than"));

  // Each is a graph that holds one empty node, and protobuf would merge them all.
  std::string nodes;
  for (size_t index = 0; index <= kMaxSourceNodes; ++index) nodes.append("\x3a\x02\x0a\x00", 4);
  EXPECT_THAT([&] { OnnxModel(write(nodes)); }, FailsWith("more than 1000000 nodes"));
}

TEST_F(Parsing, ReadsATensorFile) {
  onnx::TensorProto proto = giving_initializer().graph().initializer(0);
  make_counting(proto, kLarge);
  const NamedTensor read = read_tensor_proto(write(proto.SerializeAsString(), "input.pb"));
  EXPECT_EQ(read.name, "w");
  EXPECT_FALSE(read.tensor.mapped);
  EXPECT_EQ(read.tensor.get<double>(kLarge - 1), kLarge - 1);
}

TEST_F(Parsing, MapsExternalData) {
  write(counting_bytes(kLarge + 2), "data/weights");
  expect_mapped_counting(only_constant(load(with_external({{"location", "data/weights"}}))));
  const auto shifted = with_external({{"location", "./data/weights"}, {"offset", "8"}});
  expect_mapped_counting(only_constant(load(shifted)), 2);
}

TEST_F(Parsing, FollowsLinksIntoAHubCache) {
  write(with_external({{"location", "data"}}).SerializeAsString(), "blobs/1");
  write(counting_bytes(kLarge), "blobs/2");
  const fs::path snapshot = folder / "snapshots/main";
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/1", snapshot / "model.onnx");
  fs::create_symlink("../../blobs/2", snapshot / "data");
  expect_mapped_counting(only_constant(OnnxModel(snapshot / "model.onnx")));
}

TEST_F(Parsing, KeepsExternalDataInsideTheFolder) {
  const fs::path outside = write(counting_bytes(kLarge), "model-other/data");
  fs::create_directory(folder / "model");
  fs::create_symlink(outside, folder / "model/link");
  for (const auto& [location, cause] :
       std::map<std::string, std::string>{{"../model-other/data", "\"..\""},
                                          {outside.string(), "absolute"},
                                          {"link", "outside the model's folder"},
                                          {std::string("a\0b", 3), "NUL"},
                                          {"absent", "absent"},
                                          {".", "not a regular file"},
                                          {"", "no location"}}) {
    const std::string bytes = with_external({{"location", location}}).SerializeAsString();
    EXPECT_THAT([&] { OnnxModel(write(bytes, "model/model.onnx")); }, FailsWith(cause));
  }
}

TEST_F(Parsing, ChecksTheExtentOfExternalData) {
  write(counting_bytes(kLarge), "data");
  for (const auto& [key, value, cause] :
       std::vector<std::array<std::string, 3>>{{"offset", "1", "past the end"},
                                               {"offset", "18446744073709551615", "past the end"},
                                               {"offset", "-4", "must be a number"},
                                               {"length", "12x", "must be a number"},
                                               {"length", "12", "needs 20000 bytes"}}) {
    EXPECT_THAT([&] { load(with_external({{"location", "data"}, {key, value}})); },
                FailsWith("external data \"data\"", cause));
  }
}

}  // namespace
}  // namespace ingot
