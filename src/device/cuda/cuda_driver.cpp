#include "device/cuda/cuda_driver.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <new>

namespace ferry::detail {
namespace {

/// glibc leaves the list of modules locked in a child that is forked while another thread is reading it.
std::mutex module_list_mutex;
[[maybe_unused]] const int module_list_fork_handler = pthread_atfork(
    [] { module_list_mutex.lock(); }, [] { module_list_mutex.unlock(); }, [] { module_list_mutex.unlock(); });

/// Asking dlopen would search the file system each time that the answer is no.
bool driver_is_mapped() noexcept {
  const auto is_driver = [](dl_phdr_info* object, std::size_t, void*) {
    return std::strstr(object->dlpi_name, "libcuda.so") != nullptr ? 1 : 0;
  };
  const std::lock_guard lock(module_list_mutex);
  return dl_iterate_phdr(is_driver, nullptr) != 0;
}

template <class Function>
bool look_up(void* library, const char* name, Function& function) noexcept {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

bool look_up_all(cuda_driver& driver) noexcept {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) return false;
  look_up(library, "cuStreamGetGreenCtx", driver.green_context_of);
  return look_up(library, "cuCtxGetCurrent", driver.current_context) &&
         look_up(library, "cuCtxSetCurrent", driver.set_context) && look_up(library, "cuCtxGetId", driver.context_id) &&
         look_up(library, "cuCtxGetDevice", driver.context_device) &&
         look_up(library, "cuDevicePrimaryCtxGetState", driver.primary_state) &&
         look_up(library, "cuDevicePrimaryCtxRetain", driver.retain_primary) &&
         look_up(library, "cuDevicePrimaryCtxRelease_v2", driver.release_primary) &&
         look_up(library, "cuPointerGetAttributes", driver.pointer_attributes) &&
         look_up(library, "cuFuncGetModule", driver.module_of) &&
         look_up(library, "cuModuleGetGlobal_v2", driver.find_global);
}

}  // namespace

/// Threads race to publish the table, as a static's guard could be held at a fork.
const cuda_driver* cuda_driver::if_loaded() noexcept {
  static std::atomic<const cuda_driver*> published{nullptr};
  const cuda_driver* known = published;
  if (cuda_driver found{}; known == nullptr && driver_is_mapped() && look_up_all(found)) {
    const auto* const mine = new (std::nothrow) cuda_driver(found);
    if (published.compare_exchange_strong(known, mine)) return mine;
    delete mine;
  }
  return known;
}

context_info cuda_driver::callers_context() const noexcept {
  // No two contexts ever have the same id, though they may have the same handle.
  static thread_local unsigned long long last_id = 0;
  static thread_local context_info last;
  CUcontext handle = nullptr;
  unsigned long long id = 0;
  if (current_context(&handle) != CUDA_SUCCESS || handle == nullptr || context_id(handle, &id) != CUDA_SUCCESS)
    return {};
  if (handle != last.handle || id != last_id) {
    CUdevice device = 0;
    if (context_device(&device) != CUDA_SUCCESS) return {};
    last = {handle, device, shares_primary(handle, device) ? 0 : id + 1};
    last_id = id;
  }
  return last;
}

/// Retaining a primary context that is not active would start it.
bool cuda_driver::shares_primary(CUcontext current, CUdevice device) const noexcept {
  void* green = nullptr;
  if (green_context_of != nullptr && green_context_of(CU_STREAM_LEGACY, &green) == CUDA_SUCCESS && green != nullptr) {
    return true;
  }
  unsigned flags = 0;
  int active = 0;
  CUcontext primary = nullptr;
  if (primary_state(device, &flags, &active) == CUDA_SUCCESS && active != 0 &&
      retain_primary(&primary, device) == CUDA_SUCCESS) {
    release_primary(device);
  }
  return current == primary;
}

range cuda_driver::mapping_at(address where) const noexcept {
  CUdeviceptr start = 0;
  std::size_t size = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
  std::array<void*, names.size()> values{&start, &size};
  const bool known = pointer_attributes(names.size(), names.data(), values.data(), where) == CUDA_SUCCESS;
  const range mapping{start, start + size};
  return known && mapping.contains(where) ? mapping : range{};
}

range cuda_driver::mapped_around(address where, range allocation) const noexcept {
  range run = mapping_at(where);
  if (run.empty()) return allocation;
  for (range next; run.end < allocation.end && !(next = mapping_at(run.end)).empty();) run.end = next.end;
  for (range next; run.begin > allocation.begin && !(next = mapping_at(run.begin - 1)).empty();) run.begin = next.begin;
  return run & allocation;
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
