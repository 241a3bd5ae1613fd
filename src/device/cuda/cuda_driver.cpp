#include "device/cuda/cuda_driver.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <cstring>

namespace ferry::detail {
namespace {

/// Asking dlopen would search the file system each time that the answer is no.
bool driver_is_mapped() noexcept {
  const auto is_driver = [](dl_phdr_info* object, std::size_t, void*) {
    return std::strstr(object->dlpi_name, "libcuda.so") != nullptr ? 1 : 0;
  };
  return dl_iterate_phdr(is_driver, nullptr) != 0;
}

template <class Function>
bool look_up(void* library, const char* name, Function& function) noexcept {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

const cuda_driver* cuda_driver::if_loaded() noexcept {
  static std::atomic<bool> mapped{false};
  if (!mapped && !driver_is_mapped()) return nullptr;
  mapped = true;
  static cuda_driver driver{};
  static const bool complete = [] {
    void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    return library != nullptr && look_up(library, "cuCtxGetCurrent", driver.current_context) &&
           look_up(library, "cuCtxSetCurrent", driver.set_context) &&
           look_up(library, "cuCtxGetId", driver.context_id) &&
           look_up(library, "cuPointerGetAttributes", driver.pointer_attributes) &&
           look_up(library, "cuFuncGetModule", driver.module_of) &&
           look_up(library, "cuModuleGetGlobal_v2", driver.find_global);
  }();
  return complete ? &driver : nullptr;
}

memory_info cuda_driver::classify(address where) const noexcept {
  unsigned type = 0;
  unsigned managed = 0;
  CUdeviceptr on_device = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
  unsigned long long identity = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                   CU_POINTER_ATTRIBUTE_RANGE_SIZE,     CU_POINTER_ATTRIBUTE_BUFFER_ID};
  std::array<void*, names.size()> values{&type, &managed, &on_device, &start, &size, &identity};
  if (pointer_attributes(names.size(), names.data(), values.data(), where) != CUDA_SUCCESS || type == 0) return {};
  memory_kind kind = type == CU_MEMORYTYPE_HOST ? memory_kind::pinned : memory_kind::device;
  if (managed != 0) kind = memory_kind::managed;
  return {kind, {start, start + size}, on_device == where, identity};
}

memory_info classify_if_driver_loaded(address where) {
  const cuda_driver* driver = cuda_driver::if_loaded();
  return driver != nullptr ? driver->classify(where) : memory_info{};
}

}  // namespace ferry::detail
