#include <ferry/detail/bridge/specimen_buffer.hpp>

#include "support/buffer.hpp"
#include "support/bytes.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <atomic>
#include <csetjmp>
#include <cstdint>
#include <cstring>

namespace ferry::detail {
namespace {

// A marker has 24 bits for its specimen, 16 for its member, and 24 for its word's index in the member. Specimens differ
// because a member's padding may be filled from the stack, where an earlier one has left its markers.
address next_marker_prefix() noexcept {
  static std::atomic<std::uint16_t> serial{0};
  return 0xF30000U | serial++;
}

constexpr unsigned word_index_bits = 24;
constexpr address word_index_mask = (address{1} << word_index_bits) - 1;

struct expected_stand_in {
  address* place;  ///< receives its address, unless an earlier element of the same member has given one
  range allowed;
};
thread_local expected_stand_in next_stand_in;
thread_local std::jmp_buf start_of_specimen;

specimen_buffer::stand_in new_stand_in() { return {}; }

}  // namespace

specimen_buffer::stand_in::stand_in() noexcept {
  // An exception would destroy the members so far, which are no real objects.
  if (!next_stand_in.allowed.contains(address_of(this))) std::longjmp(start_of_specimen, 1);
  if (*next_stand_in.place == 0) *next_stand_in.place = address_of(this);
}

specimen_buffer::stand_in::~stand_in() = default;

specimen_buffer::specimen_buffer(const type_tag& type, std::size_t alignment, std::size_t members)
    : type_(type),
      prefix_(next_marker_prefix()),
      start_(aligned_room(specimen_bytes_, type.size, alignment)),
      value_(aligned_room(value_bytes_, type.size, std::max(alignment, alignof(std::max_align_t)))),
      stand_ins_(members + 1) {}

void specimen_buffer::fill(void (*make)(specimen_buffer&)) {
  if (setjmp(start_of_specimen) != 0) refuse();
  make(*this);
}

address specimen_buffer::marker(std::size_t member) const noexcept {
  return (prefix_ << 16U | member) << word_index_bits;
}

void* specimen_buffer::value(std::size_t member, std::size_t size) noexcept {
  std::memset(value_, 0, size);
  if (member == unmarked) return value_;
  for (std::size_t index = 0; index != std::min(size / sizeof(address), word_index_mask); ++index) {
    const address marked = marker(member) | index;
    std::memcpy(value_ + index * sizeof marked, &marked, sizeof marked);
  }
  return value_;
}

specimen_buffer::make_stand_in specimen_buffer::expect(std::size_t member, bool is_empty) noexcept {
  next_stand_in = {&stand_ins_[std::min(member, stand_ins_.size() - 1)],
                   is_empty ? everything : range{address_of(start_), address_of(start_) + type_.size}};
  return &new_stand_in;
}

std::size_t specimen_buffer::offset_of(std::size_t member) const {
  if (const address offset = stand_ins_[member] - address_of(start_); offset < type_.size) return offset;
  // The member may start with padding, which need not have been copied.
  for (std::size_t offset = 0; offset + sizeof(address) <= type_.size; ++offset) {
    address found = 0;
    std::memcpy(&found, start_ + offset, sizeof found);
    if ((found & ~word_index_mask) == marker(member)) return offset - (found & word_index_mask) * sizeof found;
  }
  refuse();
}

void specimen_buffer::refuse() const {
  const std::string name = tidy_type_name(type_.name);
  throw error(errc::unsupported, name,
              "a member cannot be located; list each that holds a pointer in FERRY_DESCRIBE(" + name + ", ...)");
}

}  // namespace ferry::detail
