// Runs scans on the device a batch at a time, while the host's threads read the results of earlier batches.
#pragma once

#include "device/difference_scan.hpp"
#include "support/function_ref.hpp"
#include "transfer/engine.hpp"

#include <span>

namespace ferry::detail {

/// The scans of one pass over an image, numbered from 0. The functions run on any thread.
struct scan_pass {
  /// The staging memory that each scan needs for itself and its report. It is left out if that is 0.
  std::span<const std::uint32_t> sizes;
  function_ref<difference_scan(std::size_t index)> make;
  void (backend::*launch)(stream, std::span<difference_scan>);
  /// Returns how many bytes of results the device wrote for those scans.
  function_ref<std::size_t(std::span<const difference_scan>)> read;
};

/// The most that one of `scan_pass::sizes` may be.
std::size_t largest_scan_size() noexcept;

/// Waits for the stream. It allocates nothing after its first launch, and no launch outlives it.
void run_scans(const device_image& image, const scan_pass& pass);

}  // namespace ferry::detail
