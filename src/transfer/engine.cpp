#include "transfer/engine.hpp"

#include "support/assert.hpp"
#include "support/trace.hpp"
#include "transfer/job.hpp"

#include <memory>

namespace ferry::detail {
namespace {

/// The caller keeps the route alive until the job has run, so the job's pointer to it needs no owner.
void run_on_this_thread(const image_link& image, const route& way, std::span<const patch> patches,
                        const inspector* inspect) {
  const traffic moved = transfer_job(image, {std::shared_ptr<void>(), &way}, patches, inspect).run();
  image.tally.copies += moved.copies;
  image.tally.bytes_up += moved.bytes_up;
  image.tally.bytes_down += moved.bytes_down;
}

}  // namespace

void upload(const image_link& image, const route& way, std::span<const patch> patches) {
  const trace_range traced("ferry: upload");
  FERRY_ASSERT(way.way() == direction::up);
  run_on_this_thread(image, way, patches, nullptr);
}

void upload(const image_link& image, const void* from, range offsets) {
  const segment only{reinterpret_cast<address>(from), offsets.begin, offsets.size(), flow::send};
  upload(image, route(image.to.device(), {&only, 1}, {flow::send}, direction::up), {});
}

void download(const image_link& image, const route& way, const inspector* inspect) {
  const trace_range traced("ferry: download");
  FERRY_ASSERT(way.way() == direction::down);
  run_on_this_thread(image, way, {}, inspect);
}

void download(const image_link& image, range offsets, void* into) {
  const segment only{reinterpret_cast<address>(into), offsets.begin, offsets.size(), flow::back};
  download(image, route(image.to.device(), {&only, 1}, {flow::back}, direction::down));
}

}  // namespace ferry::detail
