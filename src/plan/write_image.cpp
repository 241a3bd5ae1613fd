#include "plan/write_image.hpp"

#include "core/copy_bytes.hpp"
#include "core/copy_segments.hpp"
#include "support/assert.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

/// Each thread fills whole huge pages of the image.
constexpr std::size_t image_share = 2 * mib;

void write_share(const plan& planned, range offsets, std::byte* image, segment_copier copy) {
  const std::span<const segment> all = planned.segments();
  const std::span<const segment> segments(
      first_ending_after<&segment::in_image>(all, offsets.begin),
      std::to_address(std::ranges::lower_bound(all, offsets.end, {}, &segment::offset)));
  copy(segments, offsets, image);
  patch_cursor(planned.patches(), offsets.begin).apply(offsets, image + offsets.begin);

  const auto clear = [&](range bytes) { std::memset(image + (bytes & offsets).begin, 0, (bytes & offsets).size()); };
  // Spare elements with slots were not walked, so they may hold any address.
  for (const segment& s : segments) {
    if ((s.flows & (flow::structured | flow::spare | flow::send)) == (flow::structured | flow::spare))
      clear(s.in_image());
  }
  if (!has(planned.walked().traits, graph_trait::has_scratch)) return;
  patch_cursor(planned.patches(), offsets.begin).for_each_in(offsets, [&](const patch& p) {
    if (p.kind == patch_kind::blank) clear(p.in_image());
  });
}

}  // namespace

void write_image(const plan& planned, std::span<std::byte> image) {
  write_image(planned, image, [](std::span<const segment> some, range offsets, std::byte* to) {
    copy_segments<copy_bytes>(some.data(), some.data() + some.size(), offsets, to + offsets.begin);
  });
}

void write_image(const plan& planned, std::span<std::byte> image, segment_copier copy) {
  FERRY_ASSERT(planned.segments().empty() || planned.segments().back().in_image().end <= image.size());
  parallel_for((image.size() + image_share - 1) / image_share, [&](std::size_t index, unsigned) {
    write_share(planned, range{index * image_share, (index + 1) * image_share} & range{0, image.size()}, image.data(),
                copy);
  });
}

}  // namespace ferry::detail
