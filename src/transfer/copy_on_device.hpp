// Copies within a device, and fills with zero, many to a call of the back end.
#pragma once

#include "transfer/engine.hpp"

#include <span>

namespace ferry::detail {

struct device_copy {
  address to;
  address from;  ///< 0 for zeros
  std::size_t size;
};

/// In the order of the stream, and without waiting for it. The zeros are written first. No copy may read what another
/// writes.
void copy_on_device(const device_image& image, std::span<const device_copy> copies);

}  // namespace ferry::detail
