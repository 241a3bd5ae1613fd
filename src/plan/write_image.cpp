#include "plan/write_image.hpp"

#include "core/copy_bytes.hpp"
#include "core/copy_segments.hpp"
#include "support/assert.hpp"
#include "support/parallel.hpp"

#include <cstring>

namespace ferry::detail {
namespace {

/// Each thread fills whole huge pages of the image.
constexpr std::size_t image_share = 2 * mib;

void write_share(const plan& planned, range offsets, std::byte* image) {
  const std::span<const segment> segments = planned.segments();
  const segment* const first = first_ending_after<&segment::in_image>(segments, offsets.begin);
  const segment* const end = segments.data() + segments.size();
  copy_segments<copy_bytes>(first, end, offsets, image + offsets.begin);
  patch_cursor(planned.patches(), offsets.begin).apply(offsets, image + offsets.begin);

  const auto clear = [&](range bytes) { std::memset(image + (bytes & offsets).begin, 0, (bytes & offsets).size()); };
  // Spare elements with slots were not walked, so they may hold any address.
  for (const segment* s = first; s != end && s->offset < offsets.end; ++s) {
    if ((s->flows & (flow::structured | flow::send)) == flow::structured) clear(s->in_image());
  }
  if (!has(planned.walked().traits, graph_trait::has_scratch)) return;
  patch_cursor(planned.patches(), offsets.begin).for_each_in(offsets, [&](const patch& p) {
    if (p.kind == patch_kind::blank) clear(p.in_image());
  });
}

}  // namespace

void write_image(const plan& planned, std::span<std::byte> image) {
  FERRY_ASSERT(planned.segments().empty() || planned.segments().back().in_image().end <= image.size());
  parallel_for((image.size() + image_share - 1) / image_share, [&](std::size_t index, unsigned) {
    write_share(planned, range{index * image_share, (index + 1) * image_share} & range{0, image.size()}, image.data());
  });
}

}  // namespace ferry::detail
