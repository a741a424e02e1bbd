// Folders, indexes and their shards.
#include <doctest/doctest.h>
#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <future>
#include <iterator>
#include <llmkit/io/checkpoint.hpp>
#include <string>
#include <utility>
#include <vector>

#include "io/bad_file.hpp"
#include "io/checkpoints/writing.hpp"
#include "support/refusal.hpp"
#include "support/temporary_folder.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
namespace fs = std::filesystem;
using floats = std::vector<float>;
using strings = std::vector<std::string>;

constexpr const char* index_name = "model.safetensors.index.json";

std::string index_of(const std::string& weight_map) {
  return R"({"metadata": {"total_size": 8}, "weight_map": {)" + weight_map + "}}";
}

std::string one_float(const std::string& name, float value) { return one_tensor(name, "F32", "1", bytes_of({value})); }

TEST_CASE("only the shard that is asked for is opened") {
  const temporary_folder folder;
  const fs::path index = folder.write(index_name, index_of(R"("b": "2", "d": "4", "a": "2", "c": "3", "e": "1")"));
  const fs::path sound = folder.write("2", one_float("b", 7));
  folder.write("3", "broken");
  REQUIRE(mkfifo((folder.path() / "4").c_str(), 0600) == 0);

  const lk::checkpoint model(folder.path());
  CHECK(model.names() == strings{"a", "b", "c", "d", "e"});
  CHECK(model.shards() == std::vector{folder.path() / "1", sound, folder.path() / "3", folder.path() / "4"});
  CHECK(model.shard_of("a") == sound);
  CHECK(model.map("b").to_floats() == floats{7});
  CHECK(lk::checkpoint(index).map("b").to_floats() == floats{7});

  CHECK_BAD_FILE("/2: it lacks the tensor a, which the weight_map of model.safetensors.index.json", model.map("a"));
  CHECK_BAD_FILE("/3: it is truncated", model.map("c"));
  CHECK_BAD_FILE("/4: it is a pipe", model.map("d"));
  CHECK_BAD_FILE("/1: there is no such file", model.map("e"));

  folder.write("1", one_float("e", 5));  // a download has finished
  CHECK(model.map("e").to_floats() == floats{5});
}

TEST_CASE("a router's bias comes out of 600 GB") {
  constexpr std::int64_t huge = 600'000'000'000;  // a hole in the file, which takes no disk
  const std::string entries = entry("experts", "BF16", "300,1000000000", "0," + std::to_string(huge)) + "," +
                              entry("bias", "F32", "2", std::to_string(huge) + "," + std::to_string(huge + 8));
  const temporary_folder folder;
  const fs::path file = folder.write("model.safetensors", safetensors(entries));
  fs::resize_file(file, fs::file_size(file) + huge);
  std::ofstream(file, std::ios::binary | std::ios::app) << bytes_of({0.5f, -2.0f});

  const lk::checkpoint model(folder.path());
  CHECK(model.map("bias").to_floats() == floats{0.5f, -2});
  const lk::mapped_tensor experts = model.map("experts");
  CHECK(experts.bytes().size() == huge);
  CHECK(experts.bytes().back() == std::byte{0});
}

TEST_CASE("links lead out of the folder, as in Hugging Face's cache") {
  const temporary_folder cache;
  const fs::path snapshot = cache.path() / "snapshot";
  fs::create_directory(snapshot);
  cache.write("index_blob", index_of(R"("a": "1.safetensors", "b": "2.safetensors")"));
  cache.write("shard_blob", one_float("a", 3));
  fs::create_symlink("../index_blob", snapshot / index_name);
  fs::create_symlink("../shard_blob", snapshot / "1.safetensors");
  fs::create_symlink("../gone", snapshot / "2.safetensors");

  const lk::checkpoint model(snapshot);
  CHECK(model.map("a").to_floats() == floats{3});
  CHECK_BAD_FILE("2.safetensors: it is a link to a file that is missing", model.map("b"));
}

TEST_CASE("a shard's name must stay inside the folder") {
  const temporary_folder folder;
  const auto open = [&](const std::string& shard) {
    return lk::checkpoint(folder.write(index_name, index_of(R"("t": )" + shard)));
  };
  for (const char* name : {R"("../x")", R"("..")", R"("a/../../x")", R"("a/..")", R"("/x")", R"("\u002e./x")"}) {
    CAPTURE(name);
    CHECK_BAD_FILE("; it must be a path inside the index's folder", open(name));
  }
  CHECK_BAD_FILE(R"(index.json: weight_map.t is ""; it must be a file's name)", open(R"("")"));
  CHECK_BAD_FILE("without control characters", open(R"("..\u0000")"));
  CHECK_BAD_FILE("weight_map.t is 1; it must be a string", open("1"));
  CHECK(open('"' + std::string(255, 'x') + '"').contains("t"));
  CHECK_BAD_FILE("of 1 to 255 bytes", open('"' + std::string(256, 'x') + '"'));
  CHECK_BAD_FILE("it is a folder", open(R"(".")").map("t"));

  fs::create_directory(folder.path() / "part..");
  folder.write("part../..x", one_float("t", 1));
  CHECK(open(R"("part../..x")").map("t").to_floats() == floats{1});
}

TEST_CASE("an index that was saved on Windows") {
  const temporary_folder folder;
  const lk::checkpoint model(folder.write("INDEX.JSON", "\xEF\xBB\xBF" + index_of("\r\n\"t\": \"1.BIN\"\r\n")));
  CHECK(model.names() == strings{"t"});
  CHECK(model.is_pickled());
}

TEST_CASE("broken indexes") {
  const temporary_folder folder;
  const auto open = [&](const std::string& text) { return lk::checkpoint(folder.write(index_name, text)); };
  CHECK_BAD_FILE("index.json: weight_map is missing; it must be an object", open("{}"));
  CHECK_BAD_FILE("weight_map is a list of 0; it must be an object", open(R"({"weight_map": []})"));
  CHECK_BAD_FILE(R"(the key "t" occurs twice)", open(index_of(R"("t": "a", "t": "b")")));
  CHECK_BAD_FILE("it is not valid JSON", open(R"({"weight_map": {"t": "a)"));

  std::string longest = index_of(R"("t": "a")");
  longest.insert(1,
                 R"("padding": ")" + std::string(lk::max_checkpoint_header_bytes - longest.size() - 14, 'x') + R"(",)");
  REQUIRE(longest.size() == lk::max_checkpoint_header_bytes);
  CHECK(open(longest).contains("t"));
  CHECK_BAD_FILE("it has 100000001 bytes; it must have at most 100000000", open(longest + " "));
}

TEST_CASE("pickles are listed but not read, and safetensors beside them come first") {
  const temporary_folder folder;
  CHECK_BAD_FILE("it must hold model.safetensors, pytorch_model.bin or", lk::checkpoint(folder.path()));
  CHECK_BAD_FILE("missing.bin: there is no such file", lk::checkpoint(folder.path() / "missing.bin"));

  folder.write("pytorch_model.bin.index.json", index_of(R"("a": "2.bin", "b": "1.bin", "c": "2.bin")"));
  const lk::checkpoint sharded(folder.path());
  CHECK(sharded.is_pickled());
  CHECK(sharded.names() == strings{"a", "b", "c"});
  CHECK(sharded.shards() == std::vector{folder.path() / "1.bin", folder.path() / "2.bin"});
  CHECK_BAD_FILE("2.bin: it is a PyTorch pickle, and those are not read", sharded.map("a"));
  CHECK_BAD_FILE("safetensors.torch.save_file", sharded.info("b"));

  const fs::path pickle = folder.write("pytorch_model.bin", "PK");
  const lk::checkpoint whole(folder.path());
  CHECK(whole.shards() == std::vector{pickle});
  CHECK_BAD_FILE("pytorch_model.bin: it is a PyTorch pickle", whole.names());
  CHECK_BAD_FILE("pytorch_model.bin: it is a PyTorch pickle", whole.contains("a"));

  folder.write(index_name, index_of(R"("sharded": "1.safetensors")"));
  CHECK(lk::checkpoint(folder.path()).names() == strings{"sharded"});
  folder.write("model.safetensors", one_float("whole", 1));
  CHECK(lk::checkpoint(folder.path()).names() == strings{"whole"});
}

TEST_CASE("config.json may name the weights") {
  const temporary_folder folder;
  const auto open = [&](const std::string& value) {
    folder.write("config.json", R"({"transformers_weights": )" + value + "}");
    return lk::checkpoint(folder.path());
  };
  const fs::path usual = folder.write("model.safetensors", one_float("t", 1));
  folder.write("other.safetensors", one_float("t", 2));
  CHECK(open("null").map("t").to_floats() == floats{1});
  CHECK(open(R"("other.safetensors")").map("t").to_floats() == floats{2});
  CHECK(lk::checkpoint(usual).map("t").to_floats() == floats{1});

  fs::create_directory(folder.path() / "sub");
  folder.write("sub/other.safetensors", one_float("t", 3));
  folder.write("sub/a.safetensors.index.json", index_of(R"("t": "other.safetensors")"));
  CHECK(open(R"("sub/other.safetensors")").map("t").to_floats() == floats{3});
  CHECK(open(R"("sub/a.safetensors.index.json")").map("t").to_floats() == floats{2});

  folder.write("adapter_model.bin", "PK");
  CHECK(open(R"("adapter_model.bin")").is_pickled());

  CHECK_BAD_FILE(R"(config.json: transformers_weights is "gone.safetensors"; it must be a file that is in the model's)",
                 open(R"("gone.safetensors")"));
  for (const char* name : {R"("../x.safetensors")", R"("sub/../other.safetensors")", R"("/x.safetensors")"}) {
    CHECK_BAD_FILE("it must be a path inside the model's folder", open(name));
  }
  for (const char* name : {R"("pytorch_model.bin")", R"("config.json")", R"("sub")"}) {
    CHECK_BAD_FILE("it must be a name that ends in .safetensors or", open(name));
  }
  CHECK_BAD_FILE("without control characters", open(R"("x\u0000.safetensors")"));
  CHECK_BAD_FILE("of 1 to 255 bytes", open(R"("")"));
  CHECK_BAD_FILE("transformers_weights is a list of 0; it must be a string", open("[]"));
  CHECK_BAD_FILE("config.json: it is not valid JSON", open("{"));
}

TEST_CASE("a quantised tensor is not taken for its weights, whichever shard has the scale") {
  const temporary_folder folder;
  const auto map = [&](const std::string& name, const std::string& type, const std::string& two,
                       const std::string& other) {
    folder.write("1", one_tensor(name, type, "1", two));
    return lk::checkpoint(folder.write(index_name, index_of('"' + name + R"(": "1", ")" + other + R"(": "2")")))
        .map(name);
  };
  const std::string fp8_two = bytes_of<std::uint8_t>({0x40});
  for (const auto& names : {std::pair<std::string, std::string>{"a.weight", "a.weight_scale_inv"},
                            {"a.weight", "a.weight_scale"},
                            {"a.weight_packed", "a.weight_scale"},
                            {"a.up_blocks", "a.up_scales"},
                            {"a.qweight", "a.scales"},
                            {"a.weight", "a.scales"},
                            {"a.weight", "a.scale"},
                            {"a.weight", "a.SCB"},
                            {"a.weight", "a.weight.absmax"}}) {
    const lk::mapped_tensor tensor = map(names.first, "F8_E4M3", fp8_two, names.second);
    const std::string reason = "quantised with the scale " + names.second + "; take to_unscaled_floats()";
    CHECK_REFUSED(reason.c_str(), static_cast<void>(tensor.to_floats()));
    CHECK(tensor.to_unscaled_floats() == floats{2});
  }
  CHECK_REFUSED("holds int32, quantised",
                static_cast<void>(map("a.qweight", "I32", bytes_of({2}), "a.scales").to_floats()));
  CHECK(map("a.weight", "F8_E4M3", fp8_two, "b.weight_scale").to_floats() == floats{2});
  CHECK(map("a.weight", "F32", bytes_of({2.0f}), "a.weight_scale").to_floats() == floats{2});
}

TEST_CASE("a relative path survives a change of the working directory") {
  const temporary_folder folder;
  folder.write(index_name, index_of(R"("t": "shard")"));
  folder.write("shard", one_float("t", 2));
  const fs::path before = fs::current_path();
  fs::current_path(folder.path());
  const lk::checkpoint model(index_name);
  fs::current_path(before);
  CHECK(model.map("t").to_floats() == floats{2});
}

TEST_CASE("threads share a checkpoint, and it keeps no file open") {
  constexpr int count = 40;
  const temporary_folder folder;
  std::string weight_map;
  for (int i = 0; i < count; ++i) {
    const std::string name = std::to_string(i);
    folder.write(name, one_float(name, static_cast<float>(i)));
    weight_map += lk::detail::text_of(i == 0 ? "" : ",", "\"", name, "\":\"", name, "\"");
  }
  const auto open_files = [] { return std::distance(fs::directory_iterator("/dev/fd"), {}); };
  const auto open_before = open_files();

  const lk::checkpoint model(folder.write(index_name, index_of(weight_map)));
  const auto add_up = [&] {
    float sum = 0;
    for (const std::string& name : model.names()) sum += model.map(name).to_floats().at(0);
    return sum;
  };
  std::vector<std::future<float>> sums(4);
  for (auto& sum : sums) sum = std::async(std::launch::async, add_up);
  for (auto& sum : sums) CHECK(sum.get() == count * (count - 1) / 2.0f);
  CHECK(open_files() == open_before);
}

}  // namespace
}  // namespace llmkit_test
