#pragma once

#include <cstddef>

namespace ferry {

/// Figures about a mirror. The first three describe the image; the rest are running totals.
struct statistics {
  std::size_t bytes = 0;     ///< all the image's device memory
  std::size_t blocks = 0;    ///< objects and arrays, apart from those that lie within another
  std::size_t pointers = 0;  ///< pointers that are not null on the device
  std::size_t allocations = 0;
  std::size_t transfers = 0;  ///< copies handed to the device
  std::size_t bytes_sent = 0;
  std::size_t bytes_received = 0;
};

}  // namespace ferry
