// Moves the segments of a route between the host and an image. Each call runs a `transfer_job` on the caller's thread.
#pragma once

#include "core/schedule.hpp"
#include "core/section.hpp"
#include "device/device_context.hpp"
#include "transfer/route.hpp"
#include "transfer/slice_copy.hpp"

#include <cstddef>
#include <span>

namespace ferry::detail {

struct traffic {
  std::size_t copies = 0;
  std::size_t bytes_up = 0;
  std::size_t bytes_down = 0;
};

/// An image, the stream that its transfers are ordered on, and the tally of them.
struct device_image {
  device_context& to;
  stream on;
  std::byte* base;
  traffic& tally;
  std::span<const section> added = {};

  [[nodiscard]] std::byte* at(std::uint64_t offset) const noexcept {
    return bytes_at(address_at(reinterpret_cast<address>(base), added, offset));
  }
};

/// Other work that a transfer can hide the time of.
struct transfer_hooks {
  /// Runs before a download's first write to the host, which in a short one is while the bytes are on the link.
  const function_ref<void()>* before_writing = nullptr;
  const inspector* inspect = nullptr;  ///< for a download
  /// Runs on one thread while others copy. It is left out if the transfer is too short for that.
  const function_ref<void()>* beside = nullptr;
};

/// Returns once the host's bytes have been read. Later work on the stream sees them, with the patches applied.
void upload(const device_image& image, const route& way, transfer_hooks hooks = {});

/// Uploads one range of the image.
void upload(const device_image& image, const void* from, range offsets);

/// Waits for the stream, and returns with the host's bytes written. It allocates nothing after its first write, so from
/// then on only the device or `inspect` can fail.
void download(const device_image& image, const route& way, transfer_hooks hooks = {});

/// Downloads one range of the image.
void download(const device_image& image, range offsets, void* into);

}  // namespace ferry::detail
