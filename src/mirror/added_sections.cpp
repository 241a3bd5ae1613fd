#include "mirror/added_sections.hpp"

#include <algorithm>

namespace ferry::detail {

std::size_t added_sections::bytes() const noexcept {
  std::size_t sum = 0;
  for (const section& s : sections_) sum += s.offsets.size();
  return sum;
}

bool added_sections::add_for(std::span<const place_request> requests, std::size_t spare, allocator allocate) {
  std::size_t total = 0;
  for (const place_request& next : requests) total = std::min(total + next.size, most_bytes);
  // A large block has a section to itself, so that its memory is freed when it moves on.
  std::vector<place_request> shared;
  for (const place_request& next : requests) {
    if (next.size < std::max(mib, total / 8)) {
      shared.push_back(next);
    } else if (add_one({&next, 1}, next.size / 8, allocate)) {
      total -= std::min(total, next.size);
    } else {
      return false;
    }
  }
  // Each has room in proportion to those before, so that there are few.
  return shared.empty() || add_one(shared, std::max({spare, total / 4, std::min(bytes() / 4, 64 * mib)}), allocate);
}

bool added_sections::add_one(std::span<const place_request> requests, std::size_t spare, allocator allocate) {
  std::size_t alignment = large_array_alignment;
  std::size_t end = 0;
  for (const place_request& next : requests) {
    alignment = std::max(alignment, next.demand.modulus);
    *next.offset = end + 1 + ((next.demand.residue - end - 1) & (next.demand.modulus - 1));
    end = *next.offset + next.size;
    if (end + spare > most_bytes) return false;
  }
  // A kernel may load a last object whole, tail padding and all.
  const std::size_t least = align_up(end + 1, usual_alignment);
  std::size_t size = align_up(least + spare, usual_alignment);
  device_memory fresh = allocate(size, alignment);
  if (fresh.data() == nullptr) fresh = allocate(size = least, alignment);
  if (fresh.data() == nullptr) return false;

  constexpr std::uint64_t spacing = std::uint64_t{1} << 32U;
  std::uint64_t first = most_bytes + 1 + spacing;
  std::ptrdiff_t index = 0;
  for (const section& s : sections_) {
    if (first + size + mib <= s.offsets.begin) break;
    first = align_up(s.offsets.end + mib, spacing);
    ++index;
  }
  if (first + size >= std::uint64_t{1} << 48U) return false;
  for (const place_request& next : requests) *next.offset += first;
  sections_.insert(sections_.begin() + index, {{first, first + size}, reinterpret_cast<address>(fresh.data())});
  memory_.insert(memory_.begin() + index, std::make_shared<const device_memory>(std::move(fresh)));
  return true;
}

void added_sections::release_if(function_ref<bool(range)> is_empty) noexcept {
  for (auto index = std::ssize(sections_); index-- != 0;) {
    if (!is_empty(sections_.begin()[index].offsets)) continue;
    sections_.erase(sections_.begin() + index);
    memory_.erase(memory_.begin() + index);
  }
}

}  // namespace ferry::detail
