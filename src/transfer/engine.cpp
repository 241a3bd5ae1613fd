#include "transfer/engine.hpp"

#include "support/assert.hpp"
#include "support/trace.hpp"
#include "transfer/job.hpp"

namespace ferry::detail {
namespace {

void run_on_this_thread(const device_image& image, const route& way, transfer_hooks hooks) {
  const traffic moved = transfer_job(image, way, hooks).run();
  image.tally.copies += moved.copies;
  image.tally.bytes_up += moved.bytes_up;
  image.tally.bytes_down += moved.bytes_down;
}

}  // namespace

void upload(const device_image& image, const route& way, transfer_hooks hooks) {
  const trace_range traced("ferry: upload");
  FERRY_ASSERT(way.way() == direction::up);
  run_on_this_thread(image, way, hooks);
}

void upload(const device_image& image, const void* from, range offsets) {
  const segment only{reinterpret_cast<address>(from), offsets.begin, offsets.size(), flow::send};
  upload(image, route(image.to.device(), {&only, 1}, {flow::send}, direction::up));
}

void download(const device_image& image, const route& way, transfer_hooks hooks) {
  const trace_range traced("ferry: download");
  FERRY_ASSERT(way.way() == direction::down);
  run_on_this_thread(image, way, hooks);
}

void download(const device_image& image, range offsets, void* into) {
  const segment only{reinterpret_cast<address>(into), offsets.begin, offsets.size(), flow::back};
  download(image, route(image.to.device(), {&only, 1}, {flow::back}, direction::down));
}

}  // namespace ferry::detail
