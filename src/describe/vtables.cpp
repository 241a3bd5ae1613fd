// Reads vtables as the Itanium C++ ABI lays them out.
#include <ferry/detail/bridge/vtables.hpp>

#include "support/bytes.hpp"
#include "support/text.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <set>
#include <string>
#include <utility>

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

const address* vtable_at(address vtable_pointer) noexcept { return reinterpret_cast<const address*>(vtable_pointer); }

/// Finds an object's vtable pointers by walking the type_info of its bases.
class base_walk {
 public:
  base_walk(const std::byte* object, std::size_t size, const std::type_info& type)
      : object_(object), size_(size), facts_{{{0, word_at(object)}}, 2} {
    visit(type, 0);
    std::ranges::sort(facts_.pointers, {}, &vtable_facts::pointer::offset);
  }

  vtable_facts facts() && { return std::move(facts_); }

 private:
  void visit(const std::type_info& type, std::size_t offset) {
    if (!visited_.emplace(&type, offset).second) return;
    if (holds_new_vtable_pointer(offset)) facts_.pointers.push_back({offset, word_at(object_ + offset)});
    if (const auto* single = dynamic_cast<const abi::__si_class_type_info*>(&type)) visit(*single->__base_type, offset);
    const auto* several = dynamic_cast<const abi::__vmi_class_type_info*>(&type);
    if (several == nullptr) return;
    for (const abi::__base_class_type_info& base : std::span(&several->__base_info[0], several->__base_count)) {
      std::ptrdiff_t distance = base.__offset();
      if (base.__is_virtual_p()) {
        // That was the place, before the vtable pointer's target, of the word that holds the distance.
        const auto words_before = static_cast<std::size_t>(-distance) / sizeof(address);
        if (offset == 0) facts_.least_prefix = std::max(facts_.least_prefix, words_before);
        distance = static_cast<std::ptrdiff_t>(*(vtable_at(word_at(object_ + offset)) - words_before));
      }
      visit(*base.__base_type, offset + static_cast<std::size_t>(distance));
    }
  }

  /// A type_info does not say whether its class has a vtable. But an object's vtables lie together, the primary one
  /// first, and each has the object's type and its own pointer's distance from the object's start.
  [[nodiscard]] __attribute__((no_sanitize("address"))) bool holds_new_vtable_pointer(std::size_t offset) const {
    constexpr std::size_t longest_vtable = 64 * kib;
    if (offset + sizeof(address) > size_ || std::ranges::count(facts_.pointers, offset, &vtable_facts::pointer::offset))
      return false;
    const address primary = word_at(object_);
    const address candidate = word_at(object_ + offset);
    return candidate - primary - 1 < longest_vtable && candidate % sizeof(address) == 0 &&
           vtable_at(candidate)[-2] == -offset && vtable_at(candidate)[-1] == vtable_at(primary)[-1];
  }

  const std::byte* object_;
  std::size_t size_;
  vtable_facts facts_;
  std::set<std::pair<const std::type_info*, std::size_t>> visited_;
};

}  // namespace

dynamic_type dynamic_type_from(address vtable_pointer) noexcept {
  const address* table = vtable_at(vtable_pointer);
  return {*reinterpret_cast<const std::type_info*>(table[-1]), static_cast<std::ptrdiff_t>(table[-2])};
}

void refuse_unknown_type(visitor& v, const std::byte* slot, const std::type_info& found, std::string_view base) {
  const std::string name = demangled(found);
  v.refuse(slot, errc::unknown_type,
           "the object is a " + name + "; describe that class, list it in FERRY_DERIVED(" + tidy_type_name(base) +
               ", ...), and reach it by one() or a unique_ptr");
}

void refuse_unknown_part(const std::type_info& found, std::string_view base) {
  throw error(errc::unknown_type, {},
              "the part is a " + demangled(found) + "; pass it as that class, or list that in FERRY_DERIVED(" +
                  tidy_type_name(base) + ", ...)");
}

bool visit_vtable_pointers(visitor& v, const std::byte* object, code_table& table) {
  if (v.staged && !v.adopts(object, table)) return false;
  const std::atomic_ref<const vtable_facts*> shared(table.vtable);
  const vtable_facts* known = shared.load(std::memory_order_acquire);
  const address primary = word_at(object);
  if (known == nullptr || primary != known->pointers.front().value) {
    if (primary == 0) {
      if (!v.outlining) v.refuse(object, errc::bad_pointer, "the object has no vtable; was it constructed?");
      return false;
    }
    if (v.outlining) {  // the word may be a device's, so it cannot be followed to find the others
      if (v.wants(object, sizeof(address))) v.code(object, table);
      return false;
    }
    if (const dynamic_type found = dynamic_type_from(primary);
        found.type != table.type() || found.to_complete_object != 0) {
      return refuse_unknown_type(v, object, found.type, table.name), false;
    }
  }
  if (known == nullptr) {
    auto made = std::make_unique<vtable_facts>(base_walk(object, table.object_size, table.type()).facts());
    if (shared.compare_exchange_strong(known, made.get())) known = made.release();
  }
  for (const vtable_facts::pointer& each : known->pointers) {
    if (v.wants(object + each.offset, sizeof(address))) v.code(object + each.offset, table);
  }
  return true;
}

}  // namespace ferry::detail
