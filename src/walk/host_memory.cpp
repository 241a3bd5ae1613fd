#include "walk/host_memory.hpp"

#include "support/text.hpp"

namespace ferry::detail {
namespace {

/// As much as a block that starts there can be.
range longest_from(address first) noexcept { return {first, first + std::min(most_bytes, ~first)}; }

}  // namespace

range host_memory::usable_around(range block) const { return mappings_.accessible(block, access::read); }

refusal host_memory::explain(const reference& /*pointer*/, range block, std::size_t usable) const {
  if (usable == 0) {
    return {errc::bad_pointer,
            address_text(block.begin) +
                " is not mapped for the host to read; set the pointer or null it, or if it is already device memory "
                "give the member keep()",
            true};
  }
  return {errc::bad_pointer,
          "the " + size_text(block.size()) + " at " + address_text(block.begin) +
              " are not all mapped; is the pointer set, and the count right?",
          true};
}

std::span<const std::byte> host_memory::searchable(address first) const {
  const range readable = host_memory::usable_around(searches_far_ ? longest_from(first) : range{first, first + 1});
  return {bytes_at(first), readable.contains(first) ? readable.end - first : 0};
}

std::optional<refusal> host_memory::search_further(range searched) const {
  searches_far_ = true;
  const std::size_t readable = host_memory::searchable(searched.begin).size();
  if (readable > searched.size()) return std::nullopt;
  if (readable == 0) return host_memory::explain({}, searched, 0);
  return refusal{errc::bad_pointer, "there is no terminator in the " + size_text(readable) + " at " +
                                        address_text(searched.begin) + " that can be read; end it, or give a count"};
}

vtable_lookup host_memory::vtable_of(address object) const { return check_vtable(object, load_word(bytes_at(object))); }

vtable_lookup host_memory::check_vtable(address object, address vtable) const {
  // The distance to the complete object, and its type_info.
  const range prefix{vtable - 2 * sizeof(address), vtable};
  const address page = prefix.begin / (4 * kib);
  const bool known = page == (prefix.end - 1) / (4 * kib) && page == sound_vtable_page_.load(std::memory_order_relaxed);
  if (vtable >= 4 * kib && (known || host_memory::usable_around(prefix).contains(prefix))) {
    if (sound_vtable_page_.load(std::memory_order_relaxed) == 0) sound_vtable_page_ = page;
    return {vtable};
  }
  return {0, refusal{errc::bad_pointer, "the object at " + address_text(object) + " has no vtable; was it destroyed?"}};
}

}  // namespace ferry::detail
