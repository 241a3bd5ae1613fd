// Brings many scattered ranges of device memory home at once.
#pragma once

#include "device/device_context.hpp"

#include <cstddef>
#include <span>

namespace ferry::detail {

struct copy_request {
  address from;
  std::size_t size;
  std::byte* to;
};

/// Waits for the stream, and returns with the host's bytes written. It reads no byte between two ranges.
void gather(device_context& from, stream on, std::span<const copy_request> wanted);

}  // namespace ferry::detail
