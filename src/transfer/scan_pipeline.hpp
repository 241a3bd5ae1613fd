// Runs scans on the device a batch at a time, while the host's threads read the results of earlier batches.
#pragma once

#include "device/difference_scan.hpp"
#include "support/function_ref.hpp"
#include "transfer/engine.hpp"

#include <span>

namespace ferry::detail {

/// The scans of one pass over an image, numbered from 0. The last three functions run on any thread.
struct scan_pass {
  std::size_t count;
  /// The staging memory that a scan needs for itself and its report. It is left out if that is 0.
  function_ref<std::size_t(std::size_t index)> size_of;
  function_ref<difference_scan(std::size_t index)> make;
  void (backend::*launch)(stream, std::span<difference_scan>);
  /// Returns how many bytes of results the device wrote for those scans.
  function_ref<std::size_t(std::span<const difference_scan>)> read;
};

/// The most that `scan_pass::size_of` may return.
std::size_t largest_scan_size() noexcept;

/// Waits for the stream. It allocates nothing after its first launch, and no launch outlives it.
void run_scans(const device_image& image, const scan_pass& pass);

}  // namespace ferry::detail
