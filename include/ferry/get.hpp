#pragma once

#include <ferry/detail/bridge/host_device.hpp>
#include <ferry/detail/describe/standard_types.hpp>

namespace ferry {

/// `owner.get()` for a `std::unique_ptr`, in host or device code. Kernels cannot call that class's own members.
template <class UniquePtr>
  requires(detail::template_of<UniquePtr> == detail::template_named("std::unique_ptr"))
FERRY_DETAIL_HOST_DEVICE typename UniquePtr::pointer get(const UniquePtr& owner) noexcept {
  static_assert(sizeof(UniquePtr) == sizeof(void*), "ferry: get() needs a unique_ptr whose deleter has no state");
  return *reinterpret_cast<const typename UniquePtr::pointer*>(&owner);
}

}  // namespace ferry
