// Fits a kernel in between the earlier and the later work on its mirrors' streams.
#include <ferry/detail/bridge/launch_checks.hpp>

#include "device/device_context.hpp"
#include "launch/argument_text.hpp"

#include <algorithm>
#include <string>

namespace ferry::detail {
namespace {

/// False if the kernel is only being recorded in a graph, which cannot wait for a stream outside its capture. The
/// legacy stream is never in a capture, though the back end says so while one blocks it.
bool can_order(const image_handle& mirrored, stream on, std::size_t argument) {
  backend& gpu = open_device(mirrored.device()).device();
  const bool kernel_captured = gpu.capturing(on) && on != legacy_stream();
  const bool mirror_captured = gpu.capturing(mirrored.stream());
  if (kernel_captured) return mirror_captured && mirrored.stream() != legacy_stream();
  if (!mirror_captured) return true;
  throw error(errc::capturing, {},
              argument_text(argument) +
                  " is a mirror whose stream is being captured, but the launch's stream is not; launch on the "
                  "captured stream");
}

bool any_on_stream(std::span<const image_handle* const> mirrors, stream on) {
  return std::ranges::any_of(mirrors, [&](const image_handle* one) { return one != nullptr && one->stream() == on; });
}

}  // namespace

void require_on_current_gpu(const image_handle& mirrored, std::size_t argument) {
  device where;
  try {
    where = mirrored.device();
  } catch (const error& empty) {
    throw error(empty.code(), {}, argument_text(argument) + ": " + empty.what());
  }
  if (where.is_host()) {
    throw error(errc::host_pointer, {},
                argument_text(argument) + " is a mirror on ferry::host, which is for the CPU; mirror to a GPU");
  }
  if (const device current = current_gpu(); where != current) {
    throw error(errc::bad_launch, {},
                argument_text(argument) + " is a mirror on GPU " + std::to_string(where.index()) +
                    ", but the current GPU is " + std::to_string(current.index()) +
                    "; call cudaSetDevice first, or mirror with {.memory = &ferry::cuda_malloc}, enable peer access "
                    "and pass get()");
  }
  // This refuses an image that a reset has destroyed, and orders the default stream of another context.
  mirrored.order(mirrored.stream(), mirrored.stream());
}

void order_before_kernel(std::span<const image_handle*> mirrors, stream on) {
  for (std::size_t index = 0; index != mirrors.size(); ++index) {
    const image_handle*& mirrored = mirrors[index];
    if (mirrored == nullptr) continue;
    mirrored->wait_for_whole();
    const stream own = mirrored->stream();
    if (own == on || any_on_stream(mirrors.first(index), own)) continue;
    if (can_order(*mirrored, on, index + 1)) {
      mirrored->order(own, on);
    } else {
      mirrored = nullptr;
    }
  }
}

/// Ordering a stream after itself does nothing, unless it is a default stream and the mirror is of another context.
void order_after_kernel(std::span<const image_handle* const> mirrors, stream on) {
  for (std::size_t index = 0; index != mirrors.size(); ++index) {
    if (mirrors[index] == nullptr) continue;
    const stream own = mirrors[index]->stream();
    mirrors[index]->order(any_on_stream(mirrors.first(index), own) ? own : on, own);
  }
}

}  // namespace ferry::detail
