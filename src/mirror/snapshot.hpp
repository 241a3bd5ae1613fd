#pragma once

#include "mirror/change_tracker.hpp"
#include "mirror/copied_host.hpp"
#include "plan/plan.hpp"
#include "support/buffer.hpp"
#include "transfer/engine.hpp"

#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

/// What the snapshots of one plan copy.
struct snapshot_extent {
  flow kinds;     ///< the segments that come back and have one of these
  flow compared;  ///< those of them that may matter to rules
  std::vector<range> offsets;
};

/// A host copy, downloaded at once, of those of a plan's segments that must be looked at before the host is written.
/// Neighbours share a range of it, and keep their distances.
class snapshot {
 public:
  /// `extent` is that of the last snapshot of this plan, and is worked out if there was none.
  /// With a tracker it downloads only what kernels changed, and the rest is what a push would send. It may call
  /// `meanwhile` as it waits for the link.
  snapshot(const device_image& image, const plan& sent, std::optional<snapshot_extent>& extent,
           const change_tracker* tracker, function_ref<void()> meanwhile);

  /// With a tracker: offsets outside which kernels changed nothing.
  [[nodiscard]] std::span<const range> changes() const noexcept { return changes_; }
  /// Writes some of the copy to the host; with a tracker, only the bytes that kernels changed.
  void store(range host, const std::byte* copy, flow flows) const noexcept;

  /// Whether the segment is one of those that it copies.
  [[nodiscard]] bool includes(const segment& s) const noexcept {
    return has(s.flows, flow::any_back) && has(s.flows, kinds_);
  }
  /// A pull compares the segments with one of these flows with the host. The others are here only to save a download.
  [[nodiscard]] flow compared() const noexcept { return compared_; }
  [[nodiscard]] bool has_uncompared() const noexcept { return compared_ != kinds_; }
  /// Chooses all that it copies.
  [[nodiscard]] selection all() const noexcept { return {kinds_}; }
  /// The segments that come back and that it does not copy.
  [[nodiscard]] selection the_rest() const noexcept { return {.any = flow::back, .none = kinds_}; }

  /// True only if every patch in the copy holds what was sent.
  [[nodiscard]] bool known_intact() const noexcept { return known_intact_; }

  /// The copy of a piece of a segment that it has.
  [[nodiscard]] std::byte* find(const segment& piece) const noexcept;

  /// The number of tasks that a pass over the copy is worth, and the offsets of each.
  [[nodiscard]] std::size_t tasks() const noexcept { return tasks_; }
  [[nodiscard]] range offsets_of(std::size_t task) const noexcept { return {cut(task), cut(task + 1)}; }

  /// Calls `use(patch, copy)` for those of the patches, which must start within some task's offsets, that it holds.
  template <class Use>
  void for_each_patch(std::span<const patch> patches, const Use& use) const {
    if (patches.empty()) return;
    const segment* copied = first_ending_after<&segment::in_image>(ranges_, patches.front().offset);
    for (const patch& next : patches) {
      prefetch_line(&next + 128);
      while (copied->in_image().end <= next.offset) ++copied;
      if (!copied->in_image().contains(next.in_image())) continue;
      const std::byte* const copy = bytes_at(copied->host + (next.offset - copied->offset));
      prefetch_line(copy + 2 * kib);
      use(next, copy);
    }
  }

  /// Calls `use(segment, offsets, copy)` for the part of a task that each of its chosen segments has.
  template <class Use>
  [[gnu::always_inline]] void for_each_part(std::size_t task, selection chosen, const Use& use) const {
    const range wanted = offsets_of(task);
    const flow kinds = kinds_;
    const segment* s = segments_.data();
    const segment* const end = s + segments_.size();
    const segment* const last_to_look = end - std::min(end - s, look_ahead);
    for (const segment* copied = first_ending_after<&segment::in_image>(ranges_, wanted.begin);
         copied != ranges_.end() && copied->offset < wanted.end; ++copied) {
      const range window = copied->in_image() & wanted;
      const address to_copy = copied->host - copied->offset;
      if (s < last_to_look && s[look_ahead].offset < window.begin)
        s = first_ending_after<&segment::in_image>({s, end}, window.begin);
      for (; s != end && s->offset < window.end; ++s) {
        if (s < last_to_look) fetch_ahead(s, chosen, to_copy);
        const segment next = *s;
        const range part = next.in_image() & window;
        if (!part.empty() && has(next.flows, flow::any_back) && has(next.flows, kinds) && chosen.contains(next))
          use(next, part, bytes_at(to_copy + part.begin));
      }
    }
  }

 private:
  static constexpr std::ptrdiff_t look_ahead = 24;

  [[gnu::always_inline]] static void fetch_ahead(const segment* current, selection chosen, address to_copy) noexcept {
    prefetch_line(current + 4 * look_ahead);
    const segment& later = current[look_ahead];
    if (!has(later.flows, chosen.any)) return;
    const std::size_t size = std::min<std::size_t>(later.size, 4 * cache_line);
    std::size_t at = 0;
    do {
      prefetch_line(bytes_at(later.host + at));
      prefetch_line(bytes_at(to_copy + later.offset + at));
    } while ((at += cache_line) < size);
  }

  void download_all(const device_image& image, const plan& sent, std::size_t total, function_ref<void()> meanwhile);
  void download_changes(const device_image& image, const plan& sent, const change_tracker& tracker);
  [[nodiscard]] std::uint64_t cut(std::size_t task) const noexcept;

  std::span<const segment> segments_;
  flow kinds_ = flow::none;
  flow compared_ = flow::none;
  buffer<segment> ranges_;  // their `host` is in `bytes_`
  aligned_copies bytes_;
  std::vector<range> changes_;
  std::vector<std::uint64_t> changed_bytes_;  // with a tracker, a bit for each of `bytes_`
  std::size_t tasks_ = 0;
  bool known_intact_ = false;
};

/// The flows of which one makes a segment of that graph matter to its rules.
flow flows_that_rules_read(graph_trait traits) noexcept;

}  // namespace ferry::detail
