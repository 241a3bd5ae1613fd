// The few driver calls that the runtime has no form of. They are looked up, not linked, so that a program starts on a
// machine with no driver.
#pragma once

#include "device/backend.hpp"

#include <cuda.h>

namespace ferry::detail {

struct cuda_driver {
  decltype(&cuCtxGetCurrent) current_context;
  decltype(&cuCtxSetCurrent) set_context;
  decltype(&cuCtxGetId) context_id;
  decltype(&cuPointerGetAttributes) pointer_attributes;
  decltype(&cuFuncGetModule) module_of;
  decltype(&cuModuleGetGlobal) find_global;

  /// Null until the process has loaded the driver.
  static const cuda_driver* if_loaded() noexcept;

  /// Needs no context, and leaves no error behind. `reachable` is for the current context, if there is one.
  [[nodiscard]] memory_info classify(address where) const noexcept;
};

}  // namespace ferry::detail
