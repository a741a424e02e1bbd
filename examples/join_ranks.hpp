// Makes an NCCL communicator of the processes that a launcher such as torchrun has started, one for each GPU.
#pragma once

#include <cuda_runtime_api.h>
#include <nccl.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>

namespace example {

inline void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

inline void check(ncclResult_t result) {
  if (result != ncclSuccess) throw std::runtime_error(ncclGetErrorString(result));
}

inline int count_gpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

inline int from_environment(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : std::stoi(value);
}

/// Rank 0 passes NCCL's id to the others through `id_file`, which must not exist yet.
inline ncclComm_t join_ranks(const std::filesystem::path& id_file) {
  const int rank = from_environment("RANK", 0);
  check(cudaSetDevice(from_environment("LOCAL_RANK", 0)));

  ncclUniqueId id{};
  if (rank == 0) {
    if (std::filesystem::exists(id_file)) throw std::runtime_error(id_file.string() + " exists already");
    check(ncclGetUniqueId(&id));
    const std::filesystem::path unfinished = id_file.string() + ".part";
    if (!std::ofstream(unfinished, std::ios::binary).write(id.internal, sizeof id.internal).flush())
      throw std::runtime_error("cannot write " + unfinished.string());
    std::filesystem::rename(unfinished, id_file);
  } else {
    for (int tries = 0; !std::ifstream(id_file, std::ios::binary).read(id.internal, sizeof id.internal); ++tries) {
      if (tries == 3000) throw std::runtime_error("rank 0 has not written " + id_file.string());
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  ncclComm_t communicator = nullptr;
  check(ncclCommInitRank(&communicator, from_environment("WORLD_SIZE", 1), id, rank));
  if (rank == 0) std::filesystem::remove(id_file);  // all ranks have read it by now
  return communicator;
}

}  // namespace example
