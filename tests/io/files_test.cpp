// Which file is read, and paths that are no file.
#include <doctest/doctest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <llmkit/io/read_generation_config.hpp>
#include <llmkit/io/read_router_config.hpp>
#include <string>

#include "io/bad_file.hpp"
#include "support/temporary_folder.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
namespace fs = std::filesystem;

constexpr const char* model = R"({"model_type": "mixtral", "num_experts": 4, "num_experts_per_tok": 2, "top_k": 7})";

TEST_CASE("a folder's generation_config.json comes before its config.json, and takes nothing from it") {
  const temporary_folder folder;
  CHECK_BAD_FILE("has no generation_config.json and no config.json", lk::read_generation_config(folder.path()));
  CHECK_BAD_FILE("config.json: there is no such file", lk::read_router_config(folder.path()));

  const fs::path config = folder.write("config.json", model);
  CHECK(lk::read_generation_config(folder.path()) == lk::generation_config{.top_k = 7});
  CHECK(lk::read_generation_config(config) == lk::generation_config{.top_k = 7});
  CHECK(lk::read_router_config(folder.path()).experts == 4);
  CHECK(lk::read_router_config(config).experts == 4);

  folder.write("generation_config.json", R"({"do_sample": true})");
  CHECK(lk::read_generation_config(folder.path()) == lk::generation_config{.do_sample = true});

  const fs::path cut = folder.write("generation_config.json", R"({"do_sample": tr)");
  CHECK_BAD_FILE(cut.string() + ": it is not valid JSON", lk::read_generation_config(folder.path()));
}

TEST_CASE("links are followed, as in Hugging Face's cache, and a broken one is reported") {
  const temporary_folder cache;
  const fs::path snapshot = cache.path() / "snapshot";
  fs::create_directory(snapshot);
  fs::create_directory_symlink("snapshot", cache.path() / "latest");
  cache.write("blob", model);
  fs::create_symlink("../blob", snapshot / "config.json");
  CHECK(lk::read_router_config(cache.path() / "latest").k == 2);
  CHECK(lk::read_generation_config(cache.path() / "latest") == lk::generation_config{.top_k = 7});

  fs::create_symlink("../gone", snapshot / "generation_config.json");
  CHECK_BAD_FILE("generation_config.json: it is a link to a file that is missing",
                 lk::read_generation_config(snapshot));

  fs::create_symlink("loop", cache.path() / "loop");
  CHECK_BAD_FILE("loop: it cannot be read", lk::read_generation_config(cache.path() / "loop"));
}

TEST_CASE("what is no readable file is refused without waiting") {
  const temporary_folder folder;
  CHECK_BAD_FILE("nowhere: there is no such file", lk::read_generation_config(folder.path() / "nowhere"));
  CHECK_BAD_FILE("empty: it is not valid JSON", lk::read_generation_config(folder.write("empty", "")));

  fs::create_directory(folder.path() / "config.json");
  CHECK_BAD_FILE("config.json: it is a folder", lk::read_router_config(folder.path()));

  REQUIRE(mkfifo((folder.path() / "generation_config.json").c_str(), 0600) == 0);
  CHECK_BAD_FILE("generation_config.json: it is a pipe", lk::read_generation_config(folder.path()));

  const fs::path locked = folder.write("locked", "{}");
  fs::permissions(locked, fs::perms::none);
  if (access(locked.c_str(), R_OK) != 0) {  // root reads it all the same
    CHECK_BAD_FILE("locked: it cannot be read: Permission denied", lk::read_generation_config(locked));
  }
}

TEST_CASE("a config of the greatest size reads, and a larger one is not opened") {
  const temporary_folder folder;
  std::string text = R"({"top_k": 7, "transformers_version": ")";
  text.resize(lk::max_config_bytes - 2, '5');
  const fs::path file = folder.write("large.json", text + "\"}");
  CHECK(lk::read_generation_config(file).top_k == 7);

  fs::resize_file(file, lk::max_config_bytes + 1);
  CHECK_BAD_FILE("it has 16777217 bytes; it must have at most 16777216", lk::read_generation_config(file));
}

}  // namespace
}  // namespace llmkit_test
