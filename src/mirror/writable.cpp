#include "mirror/writable.hpp"

#include "support/interval_map.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t least_page_size = 4 * kib;

/// Bytes with no whole page between them make one range.
void add_pages(std::vector<range>& pages, range bytes) {
  if (pages.empty() || bytes.begin - pages.back().end >= least_page_size) pages.push_back(bytes);
  pages.back().end = bytes.end;
}

}  // namespace

std::vector<range> pages_written_by(const plan& planned) {
  const std::span<const segment> segments = planned.segments_by_host();
  std::vector<std::vector<range>> parts(tasks_for(segments.size()));
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    const range share = share_of(segments.size(), parts.size(), part);
    std::vector<range> found;
    for (const segment& s : segments.subspan(share.begin, share.size())) {
      if (has(s.flows, flow::back)) add_pages(found, s.on_host());
    }
    parts[part] = std::move(found);
  });
  std::vector<range> all;
  for (const std::vector<range>& part : parts) {
    for (const range bytes : part) add_pages(all, bytes);
  }
  return all;
}

void require_writable(const plan& planned, const mapping_probe& mappings, const path_context& names) {
  writable_check check(mappings);
  if (const range refused = check.first_unwritable_page(pages_written_by(planned)); !refused.empty())
    throw check.explain(refused, planned.path_to_block(refused, names));
}

range writable_check::first_unwritable_page(std::span<const range> all) {
  for (const range bytes : all) {
    if (is_writable(bytes)) continue;
    const address first = std::max(bytes.begin, writable_.end);
    return bytes & range{first, align_up(first + 1, least_page_size)};
  }
  return {};
}

error writable_check::explain(range unwritable, std::string path) const {
  return {errc::bad_pointer, std::move(path),
          "the memory at " + address_text(unwritable.begin) +
              (is_readable(unwritable) ? " is read-only, and pull() would write it; add .in()"
                                       : " is no longer mapped; keep the structure alive for push and pull")};
}

}  // namespace ferry::detail
