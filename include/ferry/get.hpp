#pragma once

#include <ferry/detail/bridge/host_device.hpp>
#include <ferry/detail/containers/adapters.hpp>

namespace ferry {

/// The raw pointer in a `unique_ptr`, `shared_ptr`, `weak_ptr` or `reference_wrapper`, in host or device code. It is
/// null for a `weak_ptr` that has expired.
template <class SmartPointer>
  requires requires(const SmartPointer& pointer) { detail::adapter_of<SmartPointer>::target(pointer); }
FERRY_DETAIL_HOST_DEVICE auto* get(const SmartPointer& pointer) noexcept {
  return detail::adapter_of<SmartPointer>::target(pointer);
}

}  // namespace ferry
