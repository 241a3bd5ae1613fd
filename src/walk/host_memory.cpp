#include "walk/host_memory.hpp"

#include "core/copy_bytes.hpp"
#include "support/text.hpp"

#include <array>

namespace ferry::detail {
namespace {

/// As much as a block that starts there can be.
range longest_from(address first) noexcept { return {first, first + std::min(most_bytes, ~first)}; }

/// 0 if it cannot be read.
address word_if_mapped(const mapping_probe& mappings, address where) {
  const range bytes{where, where + sizeof(address)};
  address value = 0;
  if (where >= 4 * kib && !bytes.empty() && mappings.accessible(bytes, access::read).contains(bytes))
    copy_racing_bytes(reinterpret_cast<std::byte*>(&value), bytes);
  return value;
}

/// Whether the word before `vtable` leads to a type_info, whose own class is in the namespace `__cxxabiv1`. That name
/// is tested, since each library may have a copy of those classes.
bool has_type_info(const mapping_probe& mappings, address vtable) {
  static constinit std::array<std::atomic<address>, 1024> passed{};
  std::atomic<address>& latest = passed[vtable / sizeof(address) % passed.size()];
  if (latest.load(std::memory_order_relaxed) == vtable) [[likely]]
    return true;
  const auto word = [&](address where) { return word_if_mapped(mappings, where); };
  const auto type_of = [&](address table) { return word(table - sizeof(address)); };
  const address name = word(type_of(word(type_of(vtable))) + sizeof(address));
  if (word(name) != load_word(reinterpret_cast<const std::byte*>("N10__cxxabiv1"))) return false;
  latest.store(vtable, std::memory_order_relaxed);
  return true;
}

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
  if (vtable >= 4 * kib && (known || host_memory::usable_around(prefix).contains(prefix)) &&
      has_type_info(mappings_, vtable)) {
    if (sound_vtable_page_.load(std::memory_order_relaxed) == 0) sound_vtable_page_ = page;
    return {vtable};
  }
  return {0, refusal{errc::bad_pointer, "the object at " + address_text(object) + " has no vtable; was it destroyed?"}};
}

}  // namespace ferry::detail
