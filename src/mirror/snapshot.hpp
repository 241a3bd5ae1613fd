// Host copies of parts of the image, in which pointers can be checked before the user's memory is written.
#pragma once

#include "plan/plan.hpp"
#include "support/buffer.hpp"
#include "transfer/engine.hpp"
#include "transfer/route.hpp"

#include <map>
#include <span>
#include <vector>

namespace ferry::detail {

/// A copy of the selected segments, downloaded at once. Neighbours share a range and keep their distances.
class snapshot {
 public:
  static std::vector<range> ranges_for(std::span<const segment> segments, selection wanted);

  /// `ranges` are those for the plan's segments and that selection.
  snapshot(const image_link& image, const plan& sent, selection wanted, std::span<const range> stretches);

  /// True only if every patch in the copy holds what was sent.
  [[nodiscard]] bool known_intact() const noexcept { return known_intact_; }

  /// Null unless one range holds all of the range.
  [[nodiscard]] const std::byte* find(range offsets) const noexcept;

  /// The number of tasks that a pass over the copy is worth, and the offsets of each.
  [[nodiscard]] std::size_t tasks() const noexcept { return tasks_; }
  [[nodiscard]] range offsets_of(std::size_t task) const noexcept { return {cut(task), cut(task + 1)}; }

  /// Calls `use(patch, copy)` for those of the patches, which must start within some task's offsets, that it holds.
  template <class Use>
  void for_each_patch(std::span<const patch> patches, const Use& use) const {
    if (patches.empty()) return;
    const segment* stretch = first_ending_after<&segment::in_image>(stretches_, patches.front().offset);
    for (const patch& next : patches) {
      __builtin_prefetch(&next + 128);
      while (stretch->in_image().end <= next.offset) ++stretch;
      if (!stretch->in_image().contains(next.in_image())) continue;
      const std::byte* const copy = bytes_at(stretch->host + (next.offset - stretch->offset));
      __builtin_prefetch(copy + 2 * kib);
      use(next, copy);
    }
  }

  /// Calls `use(segment, offsets, copy)` for each selected segment's part of a task.
  template <class Use>
  void for_each_part(std::size_t task, const Use& use) const {
    const range wanted = offsets_of(task);
    const segment* stretch = first_ending_after<&segment::in_image>(stretches_, wanted.begin);
    const segment* const end = segments_.data() + segments_.size();
    for (const segment* s = first_ending_after<&segment::in_image>(segments_, wanted.begin);
         s != end && s->offset < wanted.end; ++s) {
      const range part = s->in_image() & wanted;
      while (stretch->in_image().end <= part.begin) ++stretch;
      if (stretch->offset > part.begin + far) {  // much flat data lies before the next range
        s = first_ending_after<&segment::in_image>({s, end}, stretch->offset) - 1;
        continue;
      }
      if (!wanted_.contains(*s)) continue;
      __builtin_prefetch(s + 4 * look_ahead);
      if (end - s > look_ahead) __builtin_prefetch(bytes_at(s[look_ahead].host));
      use(*s, part, bytes_at(stretch->host + (part.begin - stretch->offset)));
    }
  }

 private:
  static constexpr std::ptrdiff_t look_ahead = 32;
  static constexpr std::size_t far = 16 * kib;

  [[nodiscard]] std::uint64_t cut(std::size_t task) const noexcept;

  std::span<const segment> segments_;
  selection wanted_;
  buffer<segment> stretches_;  // their `host` is in `bytes_`
  buffer<std::byte> bytes_;
  std::size_t tasks_ = 0;
  bool known_intact_ = false;
};

/// Reads what no plan foresaw. It fetches whole pages and keeps them, so a long chain of nodes costs few copies.
class image_reader {
 public:
  /// `written` is the part of the image that holds data.
  image_reader(const image_link& image, range written) : image_(image), written_(written) {}

  void read(range offsets, std::byte* into);

 private:
  static constexpr std::size_t page_size = 32 * kib;

  const image_link& image_;
  range written_;
  std::map<std::uint64_t, buffer<std::byte>> pages_;
};

}  // namespace ferry::detail
