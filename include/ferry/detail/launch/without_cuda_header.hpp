// Tells whoever calls a function of <ferry/cuda.cuh> without that header to include it.
//
// `ferry::launch` follows the using-directive only while `ferry` itself declares no `launch`. Where a lookup finds
// both, the stand-in needs a conversion and so is never the better one.
#pragma once

#include <ferry/detail/bridge/types.hpp>

namespace ferry {
namespace detail {

struct anything {
  template <class... Ts>
  anything(const Ts&...);  // NOLINT(google-explicit-constructor)
};

struct any_config {
  anything grid, block, shared_bytes = {}, stream = {};
};

/// Its return type is deduced, like those below, so that the message comes at the call and before any other.
template <class Unused>
auto demand_cuda_header() {
  static_assert(never<Unused>, "ferry: launch, in, inout, check and sync need #include <ferry/cuda.cuh>");
  return 0;
}

namespace without_cuda_header {

template <class Unused = void, class... Arguments>
auto launch(any_config, anything /*kernel*/, const Arguments&...) {
  return demand_cuda_header<Unused>();
}
template <class Unused = void>
auto in(anything, anything = {}) {
  return demand_cuda_header<Unused>();
}
template <class Unused = void>
auto inout(anything, anything = {}) {
  return demand_cuda_header<Unused>();
}
template <class Unused = void>
auto check(anything) {
  return demand_cuda_header<Unused>();
}
template <class Unused = void>
auto sync(anything = {}) {
  return demand_cuda_header<Unused>();
}

}  // namespace without_cuda_header
}  // namespace detail

using namespace detail::without_cuda_header;

}  // namespace ferry
