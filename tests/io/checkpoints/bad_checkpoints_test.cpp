// Files that are no sound .safetensors file.
#include <doctest/doctest.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <llmkit/io/checkpoint.hpp>
#include <string>

#include "io/bad_file.hpp"
#include "io/checkpoints/writing.hpp"
#include "support/temporary_folder.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
namespace fs = std::filesystem;

lk::checkpoint open(const std::string& bytes) {
  const temporary_folder folder;
  return lk::checkpoint(folder.write("bad.safetensors", bytes));
}

/// With 8 bytes of data.
lk::checkpoint open_entry(const std::string& type, const std::string& shape, const std::string& offsets) {
  return open(safetensors(entry("w", type, shape, offsets), "12345678"));
}

TEST_CASE("every truncation of a file is refused as one, and so is a byte too many") {
  const std::string whole = one_tensor("w", "F32", "2", "12345678");
  CHECK(open(whole).contains("w"));
  for (std::size_t size = 0; size < whole.size(); ++size) CHECK_BAD_FILE("truncated", open(whole.substr(0, size)));
  CHECK_BAD_FILE("it has 73 bytes; it must end with its last tensor, after 72", open(whole + "x"));
}

TEST_CASE("a bad entry is named with its file and key") {
  CHECK_BAD_FILE(R"(bad.safetensors: w.dtype is "F33"; it must be one of BOOL, I8, )", open_entry("F33", "2", "0,8"));
  CHECK_BAD_FILE("w.shape[1] is -2; it must be a whole number from 0", open_entry("F32", "1,-2", "0,8"));
  CHECK_BAD_FILE("w.shape[0] is 2.5; it must be a whole number", open_entry("F32", "2.5", "0,8"));
  CHECK_BAD_FILE("fills whole bytes, which 15 float4_e2m1fn do not", open_entry("F4", "15", "0,8"));
  CHECK_BAD_FILE("w.data_offsets is a list of 1; it must be a list of 2", open_entry("F32", "2", "8"));
  CHECK_BAD_FILE("w.data_offsets[0] is -4; it must be", open_entry("F32", "2", "-4,4"));
  CHECK_BAD_FILE("w.data_offsets[1] is 0; it must be a whole number from 8", open_entry("F32", "2", "8,0"));
  CHECK_BAD_FILE("w.data_offsets[1] is 8; it must be 12 more than 0, for 3 float32", open_entry("F32", "3", "0,8"));
  CHECK_BAD_FILE("w.data_offsets[1] is 9; it must be at most 8, where the data ends", open_entry("F32", "2", "1,9"));
  CHECK_BAD_FILE("w.dtype is missing; it must be one of", open(safetensors(R"("w":{})")));
  CHECK_BAD_FILE("w.shape is missing; it must be a list", open(safetensors(R"("w":{"dtype":"U8"})")));
  CHECK_BAD_FILE("w is 3; it must be an object", open(safetensors(R"("w":3)")));
  CHECK_BAD_FILE("its JSON is a list of 0; it must be an object", open(file_with_header("[]")));
  CHECK_BAD_FILE("it is not valid JSON", open(file_with_header("")));
  CHECK_BAD_FILE("it is not valid JSON", open(safetensors(entry("\xFF", "U8", "0", "0,0"))));
}

TEST_CASE("sizes that would overflow") {
  constexpr const char* too_large = "it must be small enough for the tensor to have fewer than 2^63 bits";
  CHECK_BAD_FILE(too_large, open_entry("U8", "4294967296,4294967296", "0,0"));
  CHECK_BAD_FILE(too_large, open_entry("F64", "2305843009213693953", "0,8"));  // 2^64 + 8 bytes
  CHECK_BAD_FILE(too_large, open_entry("U8", "4294967296,0,4294967296", "0,0"));
  CHECK(open(one_tensor("w", "U8", "1152921504606846975,0", "")).info("w").size_bytes() == 0);
  CHECK_BAD_FILE(too_large, open(one_tensor("w", "U8", "1152921504606846976,0", "")));
  CHECK_BAD_FILE("where the data ends", open_entry("U8", "8", "9223372036854775799,9223372036854775807"));
  CHECK_BAD_FILE("must be a whole number", open_entry("U8", "8", "18446744073709551615,7"));
}

TEST_CASE("tensors may not overlap, leave a gap or share a name") {
  const auto open_two = [](const std::string& name, const std::string& offsets) {
    return open(safetensors(entry("a", "U8", "3", "0,3") + "," + entry(name, "U8", "3", offsets), "1234567"));
  };
  CHECK_BAD_FILE("b.data_offsets[0] is 2; it must be 3, since tensors must lie back to back", open_two("b", "2,5"));
  CHECK_BAD_FILE("b.data_offsets[0] is 0; it must be 3", open_two("b", "0,3"));
  CHECK_BAD_FILE("b.data_offsets[0] is 4; it must be 3", open_two("b", "4,7"));
  CHECK_BAD_FILE(R"(the key "a" occurs twice)", open_two("a", "3,6"));
}

TEST_CASE("a header at the limits of size and depth, and past them") {
  std::string longest = R"({"__metadata__":{"padding":")";
  longest.append(lk::max_checkpoint_header_bytes - longest.size() - 3, 'x').append(R"("}})");
  CHECK(open(file_with_header(longest)).names().empty());
  CHECK_BAD_FILE("would have 100000001 bytes; that of a .safetensors file must have at most 100000000",
                 open(file_with_header(longest + " ")));
  CHECK_BAD_FILE("would have 18446744073709551615 bytes", open(bytes_of({UINT64_MAX})));

  const auto nested = [](std::size_t depth) {
    return safetensors(R"("__metadata__":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']'));
  };
  CHECK(open(nested(lk::max_json_depth)).names().empty());
  CHECK_BAD_FILE("must nest at most 64 deep", open(nested(lk::max_json_depth + 1)));
}

TEST_CASE("the usual wrong files are told apart") {
  CHECK_BAD_FILE("it is a Git LFS pointer", open("version https://git-lfs.github.com/spec/v1\n"));
  CHECK_BAD_FILE("it is a PyTorch pickle", open({"PK\3\4\0\0\10\10", 8}));
  CHECK_BAD_FILE("it is a PyTorch pickle", open("\x80\2\x8A\nl\xFC\x9C\x46"));
  CHECK_BAD_FILE(R"(it starts with "<!DOCTYP")", open("<!DOCTYPE html>"));
}

TEST_CASE("what is no file is refused without waiting") {
  const temporary_folder folder;
  CHECK_BAD_FILE("it is no path", lk::checkpoint(""));
  CHECK_BAD_FILE("nowhere: there is no such file", lk::checkpoint(folder.path() / "nowhere"));
  for (const char* name : {"model.safetensors.index.json", "model.safetensors"}) {
    REQUIRE(mkfifo((folder.path() / name).c_str(), 0600) == 0);
    CHECK_BAD_FILE(std::string(name) + ": it is a pipe", lk::checkpoint(folder.path()));
  }
  fs::create_directories(folder.path() / "inner" / "model.safetensors");
  CHECK_BAD_FILE("model.safetensors: it is a folder", lk::checkpoint(folder.path() / "inner"));
}

TEST_CASE("a file that changes after its header was read is not mapped") {
  const temporary_folder folder;
  const fs::path file = folder.write("model.safetensors", one_tensor("w", "F32", "2", "12345678"));
  const lk::checkpoint model(file);
  const auto written = fs::last_write_time(file);

  fs::last_write_time(file, written + std::chrono::seconds(1));
  CHECK_BAD_FILE("it has changed since its header was read", model.map("w"));
  fs::resize_file(file, 10);
  fs::last_write_time(file, written);
  CHECK_BAD_FILE("it has changed since its header was read", model.map("w"));
}

}  // namespace
}  // namespace llmkit_test
