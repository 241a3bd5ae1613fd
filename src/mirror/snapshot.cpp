#include "mirror/snapshot.hpp"

#include "support/assert.hpp"
#include "support/parallel.hpp"

#include <atomic>
#include <cstring>
#include <utility>

namespace ferry::detail {
namespace {

/// A small plan is copied whole, which saves a second round trip. So is a larger one whose rules may read any of it.
flow flows_to_copy(const plan& sent) {
  const graph_trait traits = sent.walked().traits;
  const std::size_t small = has(traits, graph_trait::reads_through_pointers) ? mib : 16 * kib;
  std::size_t size = 0;
  for (const segment& s : sent.segments()) {
    if ((size += s.size + 16) > small) return flows_that_rules_read(traits);
  }
  return flow::any_back;
}

}  // namespace

/// Text is searched for its terminator.
flow flows_that_rules_read(graph_trait traits) noexcept {
  return flow::structured | flow::back_if_changed |
         only_if(has(traits, graph_trait::reads_through_pointers), flow::rule_input);
}

std::vector<range> snapshot::find_offsets() const {
  constexpr std::size_t longest_gap = 48;
  std::vector<std::vector<range>> parts(tasks_for(segments_.size()));
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    const range share = share_of(segments_.size(), parts.size(), part);
    std::vector<range> found;
    range open;
    for (const segment& s : segments_.subspan(share.begin, share.size())) {
      __builtin_prefetch(&s + 128);
      if (!has_kind(s)) continue;
      if (!open.empty() && s.offset - open.end > longest_gap) found.push_back(std::exchange(open, {}));
      open = {open.empty() ? s.offset : open.begin, s.in_image().end};
    }
    if (!open.empty()) found.push_back(open);
    parts[part] = std::move(found);
  });

  // Ranges that two parts cut apart are joined again.
  std::vector<range> all;
  for (const std::vector<range>& part : parts) {
    const bool joins = !all.empty() && !part.empty() && part.front().begin - all.back().end <= longest_gap;
    if (joins) all.back().end = part.front().end;
    all.insert(all.end(), part.begin() + (joins ? 1 : 0), part.end());
  }
  return all;
}

snapshot::snapshot(const image_link& image, const plan& sent, std::optional<std::vector<range>>& offsets)
    : segments_(sent.segments()), kinds_(flows_to_copy(sent)) {
  if (!offsets) offsets = find_offsets();
  if (offsets->empty()) {
    image.to.device().wait(image.on);
    return;
  }
  ranges_ = buffer<segment>(offsets->size());
  std::size_t size = 0;
  std::size_t total = 0;
  for (std::size_t index = 0; index != ranges_.size(); ++index) {
    const range next = (*offsets)[index];
    size += (next.begin - size) % 16;  // objects keep their alignment
    ranges_[index].set(size, next.begin, next.size(), flow::back);
    size += next.size();
    total += next.size();
  }
  bytes_ = buffer<std::byte>(size);
  for (segment& copied : ranges_) copied.host += address_of(bytes_.data());
  tasks_ = tasks_for(size / 32);

  // Long ranges are compared with their patches on the way, while they are in the cache.
  std::atomic<std::size_t> intact{0};
  const auto compare = [&](range part, const std::byte* bytes) {
    bool same = true;
    patch_cursor(sent.patches(), part.begin)
        .for_each_part_in(
            part, [&](const patch& p, std::size_t at) { same &= load_word(bytes + at) == p.value; },
            [&](const patch& p, range indices, std::size_t at) { same &= p.is_intact(indices, bytes + at); });
    if (same) intact += part.size();
  };
  const inspector inspect = compare;
  download(image, route(image.to.device(), ranges_, {flow::back}, direction::down),
           size / ranges_.size() >= parallel_grain ? &inspect : nullptr);
  known_intact_ = intact == total;
}

std::byte* snapshot::find(const segment& piece) const noexcept {
  const segment* copied = first_ending_after<&segment::in_image>(ranges_, piece.offset);
  FERRY_ASSERT(copied != ranges_.end() && copied->in_image().contains(piece.in_image()));
  return bytes_at(copied->host + (piece.offset - copied->offset));
}

std::uint64_t snapshot::cut(std::size_t task) const noexcept {
  if (task == tasks_) return ranges_[ranges_.size() - 1].in_image().end;
  const address point = address_of(bytes_.data()) + share_of(bytes_.size(), tasks_, task).begin;
  const segment& copied = *first_ending_after<&segment::on_host>(ranges_, point);
  return copied.offset + (std::max(point, copied.host) - copied.host);
}

}  // namespace ferry::detail
