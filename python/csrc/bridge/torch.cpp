#include "bridge/torch.hpp"

#include <dlfcn.h>

namespace llmkit_torch {
namespace {

python_side side;

/// DLPack's `DLManagedTensorVersioned`, and then the arrays of its layout.
struct managed_vector {
  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* context = nullptr;
  void (*release)(managed_vector* self) = [](managed_vector* self) { delete self; };
  std::uint64_t flags = 0;
  tensor_layout layout;

  std::int64_t size = 0;
  std::int64_t stride = 1;
};

/// DLPack's `DLPackExchangeAPI`, as far as it is used.
struct exchange_api {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  const exchange_api* older = nullptr;
  void* unused[2] = {};
  int (*make_tensor)(managed_vector* taken, PyObject** tensor) = nullptr;
  int (*read_layout)(void* tensor, tensor_layout* layout) = nullptr;
};

const exchange_api& exchange_api_of(PyObject* tensor_type) {
  const reference capsule = attribute(tensor_type, "__dlpack_c_exchange_api__");
  const auto* api = static_cast<const exchange_api*>(PyCapsule_GetPointer(capsule.get(), "dlpack_exchange_api"));
  while (api != nullptr && api->major != 1) api = api->older;
  if (api == nullptr || api->read_layout == nullptr) raise(PyExc_ImportError, "this PyTorch lacks version 1 of DLPack");
  return *api;
}

/// From torch/csrc/inductor/aoti_torch/c/shim.h. Each returns 0 if it succeeds.
struct cuda_functions {
  std::int32_t (*create_guard)(std::int32_t index, void** guard) = nullptr;
  std::int32_t (*delete_guard)(void* guard) = nullptr;
  std::int32_t (*current_stream)(std::int32_t index, void** stream) = nullptr;
  std::int32_t (*allocate)(std::uint64_t bytes, void** memory) = nullptr;
  std::int32_t (*free)(void* memory) = nullptr;

  cuda_functions() {
    void* const library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    const auto find = [&]<class Function>(Function*& function, const char* name) {
      if (library != nullptr) function = reinterpret_cast<Function*>(dlsym(library, name));
      if (function == nullptr) raise(PyExc_RuntimeError, "this PyTorch has no ", name, " in libtorch_cuda.so");
    };
    find(create_guard, "aoti_torch_create_cuda_guard");
    find(delete_guard, "aoti_torch_delete_cuda_guard");
    find(current_stream, "aoti_torch_get_current_cuda_stream");
    find(allocate, "aoti_torch_cuda_caching_allocator_raw_alloc");
    find(free, "aoti_torch_cuda_caching_allocator_raw_delete");
  }
};

}  // namespace

const python_side& python() { return side; }

void connect(PyObject* objects) {
  const auto take = [&](const char* name) { return attribute(objects, name).release(); };
  side = {.tensor = take("Tensor"),
          .parameter = take("Parameter"),
          .out_of_memory = take("OutOfMemoryError"),
          .is_grad_enabled = take("is_grad_enabled"),
          .count_dispatch_modes = take("count_dispatch_modes"),
          .is_tracing = take("is_tracing"),
          .increment_version = take("increment_version"),
          .pack_mask = take("pack_mask"),
          .slotted = take("Slotted"),
          .history = take("History"),
          .token_counts = take("TokenCounts"),
          .mirostat_state = take("MirostatState"),
          .adaptive_p_state = take("AdaptivePState"),
          .per_node = take("PerNode"),
          .ragged = take("Ragged"),
          .decode_state = take("DecodeState"),
          .head_logits = take("HeadLogits"),
          .sharded_logits = take("ShardedLogits"),
          .requires_grad = owned(PyUnicode_InternFromString("requires_grad")).release()};
  side.read_layout = exchange_api_of(side.tensor).read_layout;
}

reference tensor_viewing(std::span<const std::byte> bytes, device where) {
  static const exchange_api& api = exchange_api_of(side.tensor);
  auto* const vector = new managed_vector;
  vector->size = std::ssize(bytes);
  vector->layout = {.data = const_cast<std::byte*>(bytes.data()),
                    .where = where,
                    .dimensions = 1,
                    .type = {dtype::unsigned_integer, 8},
                    .shape = &vector->size,
                    .strides = &vector->stride};
  PyObject* tensor = nullptr;
  if (api.make_tensor(vector, &tensor) != 0) throw python_error();
  return owned(tensor);
}

gpu_scope::gpu_scope(std::int32_t index, std::size_t scratch_bytes) : bytes_(scratch_bytes) {
  static const cuda_functions torch;
  void* guard = nullptr;
  if (torch.create_guard(index, &guard) != 0) raise(PyExc_RuntimeError, "PyTorch cannot make cuda:", index, " current");
  guard_ = {guard, torch.delete_guard};
  if (torch.current_stream(index, &stream_) != 0) raise(PyExc_RuntimeError, "PyTorch has no stream on cuda:", index);
  if (bytes_ == 0) return;
  void* memory = nullptr;
  if (torch.allocate(bytes_, &memory) != 0) {
    raise(side.out_of_memory, "PyTorch cannot allocate ", bytes_, " bytes of scratch on cuda:", index);
  }
  memory_ = {memory, torch.free};
}

}  // namespace llmkit_torch
