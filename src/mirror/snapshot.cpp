#include "mirror/snapshot.hpp"

#include "support/parallel.hpp"

#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

namespace ferry::detail {

std::vector<range> snapshot::ranges_for(std::span<const segment> segments, selection wanted) {
  constexpr std::size_t longest_gap = 48;
  std::vector<std::vector<range>> parts(tasks_for(segments.size()));
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    const range share = share_of(segments.size(), parts.size(), part);
    std::vector<range> found;
    range open;
    for (const segment& s : segments.subspan(share.begin, share.size())) {
      __builtin_prefetch(&s + 128);
      if (!wanted.contains(s)) continue;
      if (!open.empty() && s.offset - open.end > longest_gap) found.push_back(std::exchange(open, {}));
      open = {open.empty() ? s.offset : open.begin, s.in_image().end};
    }
    if (!open.empty()) found.push_back(open);
    parts[part] = std::move(found);
  });

  // Stretches that two parts cut apart are joined again.
  std::vector<range> all;
  for (const std::vector<range>& part : parts) {
    const bool joins = !all.empty() && !part.empty() && part.front().begin - all.back().end <= longest_gap;
    if (joins) all.back().end = part.front().end;
    all.insert(all.end(), part.begin() + (joins ? 1 : 0), part.end());
  }
  return all;
}

snapshot::snapshot(const image_link& image, const plan& sent, selection wanted, std::span<const range> stretches)
    : segments_(sent.segments()), wanted_(wanted), stretches_(stretches.size()) {
  std::size_t size = 0;
  std::size_t total = 0;
  for (std::size_t index = 0; index != stretches.size(); ++index) {
    const range offsets = stretches[index];
    size += (offsets.begin - size) % 16;  // objects keep their alignment
    stretches_[index].set(size, offsets.begin, offsets.size(), flow::back);
    size += offsets.size();
    total += offsets.size();
  }
  if (stretches.empty()) return;
  bytes_ = buffer<std::byte>(size);
  for (segment& stretch : stretches_) stretch.host += reinterpret_cast<address>(bytes_.data());
  tasks_ = tasks_for(size / 32);

  // Long ranges are compared with their patches on the way, while they are in the cache.
  std::atomic<std::size_t> intact{0};
  const auto compare = [&](range offsets, const std::byte* bytes) {
    bool same = true;
    patch_cursor(sent.patches(), offsets.begin)
        .for_each_part_in(
            offsets,
            [&](const patch& p, std::size_t at) { same &= std::memcmp(bytes + at, &p.value, sizeof p.value) == 0; },
            [&](const patch& p, range indices, std::size_t at) { same &= p.is_intact(indices, bytes + at); });
    if (same) intact += offsets.size();
  };
  const inspector inspect = compare;
  download(image, route(image.to.device(), stretches_, {flow::back}, direction::down),
           size / stretches.size() >= parallel_grain ? &inspect : nullptr);
  known_intact_ = intact == total;
}

const std::byte* snapshot::find(range offsets) const noexcept {
  const segment* stretch = first_ending_after<&segment::in_image>(stretches_, offsets.begin);
  if (stretch == stretches_.end() || !stretch->in_image().contains(offsets)) return nullptr;
  return bytes_at(stretch->host + (offsets.begin - stretch->offset));
}

std::uint64_t snapshot::cut(std::size_t task) const noexcept {
  if (task == tasks_) return stretches_[stretches_.size() - 1].in_image().end;
  const address point = reinterpret_cast<address>(bytes_.data()) + share_of(bytes_.size(), tasks_, task).begin;
  const segment& stretch = *first_ending_after<&segment::on_host>(stretches_, point);
  return stretch.offset + (std::max(point, stretch.host) - stretch.host);
}

void image_reader::read(range offsets, std::byte* into) {
  for (std::uint64_t first = offsets.begin / page_size * page_size; first < offsets.end; first += page_size) {
    const range page = range{first, first + page_size} & written_;
    auto found = pages_.find(first);
    if (found == pages_.end()) {
      buffer<std::byte> bytes(page.size());
      download(image_, page, bytes.data());
      found = pages_.emplace(first, std::move(bytes)).first;
    }
    const range part = page & offsets;
    std::memcpy(into + (part.begin - offsets.begin), found->second.data() + (part.begin - page.begin), part.size());
  }
}

}  // namespace ferry::detail
