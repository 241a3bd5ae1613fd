// The few driver calls that the runtime has no form of. They are looked up, not linked, so that a program starts on a
// machine with no driver.
#pragma once

#include "device/backend.hpp"

#include <cuda.h>

namespace ferry::detail {

/// A thread's current context.
struct context_info {
  CUcontext handle = nullptr;
  int device = -1;           ///< -1 if there is none, or it has been reset or destroyed
  std::uint64_t own_id = 0;  ///< 0 for a primary or a green context
};

struct cuda_driver {
  decltype(&cuCtxGetCurrent) current_context;
  decltype(&cuCtxSetCurrent) set_context;
  decltype(&cuCtxGetId) context_id;
  decltype(&cuCtxGetDevice) context_device;
  decltype(&cuDevicePrimaryCtxGetState) primary_state;
  decltype(&cuDevicePrimaryCtxRetain) retain_primary;
  decltype(&cuDevicePrimaryCtxRelease) release_primary;
  CUresult (*green_context_of)(CUstream, void**);  ///< null if the driver is too old to have green contexts
  decltype(&cuPointerGetAttributes) pointer_attributes;
  decltype(&cuFuncGetModule) module_of;
  decltype(&cuModuleGetGlobal) find_global;

  /// Null until the process has loaded the driver.
  static const cuda_driver* if_loaded() noexcept;

  /// Needs no context, and leaves no error behind. `reachable` is for the current context, if there is one.
  [[nodiscard]] memory_info classify(address where) const noexcept;

  /// The adjacent mappings around `where`, within `allocation`.
  [[nodiscard]] range mapped_around(address where, range allocation) const noexcept;

  [[nodiscard]] context_info callers_context() const noexcept;

 private:
  [[nodiscard]] range mapping_at(address where) const noexcept;
  [[nodiscard]] bool shares_primary(CUcontext current, CUdevice device) const noexcept;
};

}  // namespace ferry::detail
