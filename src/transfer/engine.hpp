// Moves the segments of a route between the host and an image.
//
// Each worker has two staging buffers: it gathers into one, or scatters from it, while the other is on the link.
#pragma once

#include "transfer/channel.hpp"
#include "transfer/route.hpp"
#include "transfer/schedule.hpp"

#include <cstddef>
#include <span>

namespace ferry::detail {

struct traffic {
  std::size_t copies = 0;
  std::size_t bytes_up = 0;
  std::size_t bytes_down = 0;
};

/// An image, the stream that its transfers are ordered on, and the tally of them.
struct image_link {
  channel& to;
  stream on;
  std::byte* base;
  traffic& tally;
};

/// Returns once the host's bytes have been read. Later work on the stream sees them, with the patches applied.
void upload(const image_link& image, const route& way, std::span<const patch> patches);

/// Uploads one stretch of the image.
void upload(const image_link& image, const void* from, range offsets);

/// Waits for the stream, and returns with the host's bytes written.
void download(const image_link& image, const route& way);

/// Downloads one stretch of the image.
void download(const image_link& image, range offsets, void* into);

/// Copies to the host. With `flow::back_if_changed` alone it writes nothing if the bytes are equal.
void write_to_host(unsigned flows, std::byte* to, const std::byte* from, std::size_t size) noexcept;

}  // namespace ferry::detail
