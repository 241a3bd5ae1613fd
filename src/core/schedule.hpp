// What the planner hands to the transfer engine: which host bytes go where in the image, and which words differ there.
#pragma once

#include <ferry/detail/bridge/flags.hpp>

#include "support/bytes.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

namespace ferry::detail {

/// What happens to a range of bytes. Where blocks overlap, it is the union of theirs.
enum class flow : std::uint64_t {
  none = 0,
  send = 1,
  back = 2,
  back_if_changed = 4,
  structured = 8,      ///< may hold slots
  spare = 16,          ///< within a capacity, so sent when asked for by name
  rule_input = 32,     ///< plain, and of a type that a rule may take a count or a tag from
  after_padding = 64,  ///< only padding lies between this segment and the one before

  any_back = back | back_if_changed,
  directions = send | any_back,
  of_blocks = send | any_back | structured | spare | rule_input,
};
template <>
inline constexpr bool is_flag_set<flow> = true;

/// The most that a block, and an image, may hold.
inline constexpr std::uint64_t most_bytes = (std::uint64_t{1} << 42U) - 1;

/// Bytes that are contiguous on both sides. A list of them for a transfer ascends in `offset`.
struct segment {
  static constexpr std::size_t batch_size = 64;
  static constexpr std::size_t longest_gap_in_batch = 512;

  address host;
  std::uint64_t offset;
  std::uint64_t size : 48;
  flow flows : 8;
  /// It is the first of `batch_size` small segments that flow alike and have little padding between them.
  bool starts_batch : 1;
  /// It is a run that lies at the start of a scratch area; see plan/rooms.hpp.
  bool in_room : 1;

  segment() = default;
  segment(address on_host, std::uint64_t in_image, std::uint64_t bytes, flow all_flows) noexcept {
    set(on_host, in_image, bytes, all_flows);
  }

  void set(address on_host, std::uint64_t in_image, std::uint64_t bytes, flow all_flows) noexcept {
    host = on_host;
    offset = in_image;
    store_bit_fields<16>(*this, bytes | bits_of(all_flows) << 48U);
  }

  [[nodiscard]] range on_host() const noexcept { return {host, host + size}; }
  [[nodiscard]] range in_image() const noexcept { return {offset, offset + size}; }
  [[nodiscard]] std::uint64_t key() const noexcept { return offset; }

  /// Its part in that range of the host, which it must overlap.
  [[nodiscard]] segment clipped_to(range wanted) const noexcept {
    const range part = on_host() & wanted;
    return {part.begin, offset + (part.begin - host), part.size(), flows & ~flow::after_padding};
  }
};

/// Where patches coincide, the last of these kinds wins.
enum class patch_kind : std::uint8_t {
  blank,     ///< zero on the device, whatever a kernel leaves there
  frozen,    ///< a kernel must leave it alone
  function,  ///< a kernel may set it to another listed function
  link,      ///< a kernel may aim this kind and the next two anywhere in the image
  one,
  many,
};

/// Bytes of the image that are not a copy of the host's. Lists of patches ascend in `offset`.
struct patch {
  static constexpr std::size_t longest = 256;

  std::uint64_t offset : 48;
  std::uint64_t size : 9;
  patch_kind kind : 3;
  bool conditional : 1;  ///< the object's data decides whether the slot exists
  std::uint64_t value;   ///< repeated if `size` is over 8, as for the two ends of a vector

  /// The word of bit-fields, to which the offset is added.
  static constexpr std::uint64_t pack(std::uint64_t bytes, patch_kind what, bool is_conditional) noexcept {
    return bytes << 48U | static_cast<std::uint64_t>(what) << 57U | std::uint64_t{is_conditional} << 60U;
  }
  void set(std::uint64_t packed, std::uint64_t new_value) noexcept {
    store_bit_fields<0>(*this, packed);
    value = new_value;
  }

  [[nodiscard]] range in_image() const noexcept { return {offset, std::uint64_t{offset} + size}; }
  [[nodiscard]] std::uint64_t size_and_offset() const noexcept {
    std::uint64_t packed = 0;
    std::memcpy(&packed, this, sizeof packed);
    return packed & (pack(0, patch_kind{1}, false) - 1);
  }
  [[nodiscard]] std::uint64_t key() const noexcept { return std::uint64_t{offset} * 8 + static_cast<unsigned>(kind); }

  [[nodiscard]] std::byte byte_at(std::size_t index) const noexcept {
    return static_cast<std::byte>(value >> (index % sizeof value * 8));
  }

  /// Whether a copy of those of the patch's bytes still holds what was sent.
  [[nodiscard]] bool is_intact(range indices, const std::byte* bytes) const noexcept {
    std::size_t index = indices.begin;
    for (; index % sizeof value == 0 && index + sizeof value <= indices.end; index += sizeof value) {
      if (std::memcmp(bytes + (index - indices.begin), &value, sizeof value) != 0) return false;
    }
    while (index != indices.end && bytes[index - indices.begin] == byte_at(index)) ++index;
    return index == indices.end;
  }
  [[nodiscard]] bool is_intact(const std::byte* bytes) const noexcept { return is_intact({0, size}, bytes); }
};

/// Segments, and for an upload the patches in them.
struct schedule {
  std::span<const segment> segments;
  std::span<const patch> patches = {};
};

/// The first segment that ends after `point`, on the host or in the image as `Side` says.
template <range (segment::*Side)() const noexcept>
const segment* first_ending_after(std::span<const segment> segments, std::uint64_t point) noexcept {
  if (segments.empty()) return segments.data();
  // It looks at starts alone, which need no unpacking, and has no branch to mispredict.
  const segment* last = segments.data();
  for (std::size_t left = segments.size(); left > 1; left -= left / 2) {
    prefetch_line(last + left / 4);
    prefetch_line(last + left / 2 + left / 4);
    last += left / 2 & -std::size_t{(last[left / 2].*Side)().begin <= point};
  }
  return last + ((last->*Side)().end <= point ? 1 : 0);
}

/// Hands out the patches that touch each of a series of ascending ranges.
class patch_cursor {
 public:
  patch_cursor(std::span<const patch> patches, std::uint64_t from) noexcept
      : end_(patches.data() + patches.size()),
        next_(std::partition_point(patches.data(), end_, [&](const patch& p) { return too_early(p, from); })) {}

  template <class Use>
  [[gnu::always_inline]] void for_each_in(range offsets, const Use& use) {
    for (const patch* p = first_in(offsets); p != end_ && p->offset < offsets.end; ++p) {
      if (p->in_image().end > offsets.begin) use(*p);
    }
  }

  /// Calls `on_word(patch, position)` for the words of patches that are one or two, which nearly all are, or else
  /// `on_part(patch, indices, position)` for some of a patch's bytes. Positions count from the start of the range.
  template <class OnWord, class OnPart>
  [[gnu::always_inline]] void for_each_part_in(range offsets, const OnWord& on_word, const OnPart& on_part) {
    constexpr std::size_t slot_size = sizeof(patch::value);
    constexpr std::uint64_t one_word = patch::pack(slot_size, {}, false);
    const std::size_t word_starts = offsets.size() - std::min(offsets.size(), slot_size - 1);
    const std::size_t pair_starts = word_starts - std::min(word_starts, slot_size);
    const patch* const end = end_;
    const patch* unfinished = end;
    const patch* next = first_in(offsets);
    for (; next != end; ++next) {
      prefetch_line(next + 128);
      const patch p = *next;
      // One comparison tests both the size and the offset.
      const std::size_t at = p.size_and_offset() - (one_word + offsets.begin);
      if (at < word_starts) [[likely]] {
        on_word(p, at);
      } else if (at - one_word < pair_starts) {
        on_word(p, at - one_word);
        on_word(p, at - one_word + slot_size);
      } else if (next->offset >= offsets.end) {
        break;
      } else if (const range part = next->in_image() & offsets; !part.empty()) {
        on_part(*next, range{part.begin - next->offset, part.end - next->offset}, part.begin - offsets.begin);
        if (next->in_image().end > offsets.end) unfinished = std::min(unfinished, next);
      }
    }
    next_ = std::min(unfinished, next);
  }

  /// Writes the patches into `bytes`, a copy of that range of the image.
  void apply(range offsets, std::byte* bytes) {
    const auto write_word = [=](const patch& p, std::size_t at) { std::memcpy(bytes + at, &p.value, sizeof p.value); };
    for_each_part_in(offsets, write_word, [=](const patch& p, range indices, std::size_t at) {
      if (p.value == 0) return void(std::memset(bytes + at, 0, indices.size()));
      for (std::size_t index = indices.begin; index != indices.end; ++index) bytes[at++] = p.byte_at(index);
    });
  }

 private:
  const patch* first_in(range offsets) noexcept {
    while (next_ != end_ && next_->in_image().end <= offsets.begin) ++next_;
    return next_;
  }

  static bool too_early(const patch& p, std::uint64_t from) noexcept { return p.offset + patch::longest <= from; }

  const patch* end_;
  const patch* next_;
};

}  // namespace ferry::detail
