// The compiled end of polymorphic.hpp. It reads vtables as the Itanium C++ ABI lays them out.
#include <ferry/detail/polymorphic.hpp>

#include "support/bytes.hpp"
#include "support/text.hpp"

#include <cxxabi.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace ferry::detail {
namespace {

std::string demangled(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                         &std::free);
  return tidy_type_name(name ? name.get() : type.name());
}

address word_at(const std::byte* where) noexcept {
  address value = 0;
  std::memcpy(&value, where, sizeof value);
  return value;
}

/// A class's vtables lie together, the primary one first. A word of the object is a vtable pointer if it aims a little
/// past the primary one, at a table that has the object's type and that word's distance from the object's start.
__attribute__((no_sanitize("address"))) std::vector<std::size_t> find_vtable_pointers(const std::byte* object,
                                                                                      std::size_t size) {
  constexpr std::size_t longest_vtable = 64 * kib;
  const address primary = word_at(object);
  std::vector<std::size_t> offsets{0};
  for (std::size_t offset = sizeof(address); offset + sizeof(address) <= size; offset += sizeof(address)) {
    const address candidate = word_at(object + offset);
    if (candidate - primary - 1 >= longest_vtable || candidate % sizeof(address) != 0) continue;
    const auto* table = reinterpret_cast<const address*>(candidate);
    if (table[-2] == -offset && table[-1] == reinterpret_cast<const address*>(primary)[-1]) offsets.push_back(offset);
  }
  return offsets;
}

}  // namespace

dynamic_type dynamic_type_from(address vtable_pointer) noexcept {
  const auto* table = reinterpret_cast<const address*>(vtable_pointer);
  return {*reinterpret_cast<const std::type_info*>(table[-1]), static_cast<std::ptrdiff_t>(table[-2])};
}

void refuse_unknown_type(visitor& v, const std::byte* slot, const std::type_info& found, std::string_view base) {
  const std::string name = demangled(found);
  v.refuse(slot, errc::unknown_type,
           "the object is a " + name + "; describe that class, list it in FERRY_DERIVED(" + tidy_type_name(base) +
               ", ...), and reach it by one() or a unique_ptr");
}

bool visit_vtable_pointers(visitor& v, const std::byte* object, code_table& table) {
  const std::atomic_ref<const vtable_facts*> shared(table.vtable);
  const vtable_facts* known = shared.load(std::memory_order_acquire);
  const address primary = word_at(object);
  if (known == nullptr || primary != known->primary) {
    if (primary == 0) {
      if (!v.outlining) v.refuse(object, errc::bad_pointer, "the object has no vtable; was it constructed?");
      return false;
    }
    if (v.outlining) return false;  // it is not a host object of a class that has travelled
    if (const dynamic_type found = dynamic_type_from(primary);
        found.type != table.type() || found.to_complete_object != 0) {
      return refuse_unknown_type(v, object, found.type, table.name), false;
    }
  }
  if (known == nullptr) {
    auto made = std::make_unique<vtable_facts>(vtable_facts{primary, find_vtable_pointers(object, table.object_size)});
    if (shared.compare_exchange_strong(known, made.get())) known = made.release();
  }
  for (const std::size_t offset : known->offsets) {
    if (v.wants(object + offset, sizeof(address))) v.code(object + offset, table);
  }
  return true;
}

}  // namespace ferry::detail
