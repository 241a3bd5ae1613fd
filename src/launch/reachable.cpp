#include <ferry/detail/bridge/code_table.hpp>
#include <ferry/detail/bridge/pointer_checks.hpp>

#include "device/device_context.hpp"
#include "launch/argument_text.hpp"
#include "plan/address_map.hpp"
#include "support/mappings.hpp"
#include "support/text.hpp"
#include "walk/slot_visitor.hpp"
#include "walk/walk.hpp"

#include <algorithm>
#include <string>

namespace ferry::detail {
namespace {

/// The driver does not own up to memory that a kernel got from `malloc` or `new`. Like all device memory, though, it is
/// at addresses that the process has mapped and cannot read, which no host object is.
bool may_be_kernel_heap(address pointer) {
  return is_mapped(pointer) && !mapping_probe().is_accessible(pointer, access::read);
}

/// No memory lies beyond it.
constexpr address end_of_addresses = address{1} << 57U;

bool can_reach_address(backend& gpu, address pointer) {
  const memory_info found = gpu.classify(pointer);
  // It may be one past the end of an allocation.
  if (found.reachable || gpu.classify(pointer - 1).reachable) return true;
  return found.kind == memory_kind::pageable && may_be_kernel_heap(pointer);
}

/// Whether the value is memory that the GPU cannot reach, with flags in its highest 16 bits. A sentinel is not.
bool hides_unreachable_address(backend& gpu, address value) {
  const address target = without_high_flags(value);
  return is_mapped(target) && !can_reach_address(gpu, target);
}

/// A mirror gives that form to a pointer with a count of zero. Only a rule can tell it from a flag in the same bit.
bool may_be_empty_pointer(address value) { return flip_empty_pointer(value) < end_of_addresses; }

bool can_reach(backend& gpu, address value) {
  if (value == 0 || may_be_empty_pointer(value)) return true;
  return value < end_of_addresses ? can_reach_address(gpu, value) : !hides_unreachable_address(gpu, value);
}

std::string subject(const destination& to) {
  if (to.symbol.empty()) return argument_text(to.argument);
  return "the value for ferry::symbol<" + tidy_type_name(to.symbol) + ">";
}

[[noreturn]] void refuse_pointer(backend& gpu, address pointer, std::string path, const destination& to) {
  const char* why = nullptr;
  if (gpu.classify(pointer).kind == memory_kind::device) {
    why = "it is another GPU's memory; enable peer access, or make that GPU current";
  } else if (to.symbol.empty()) {
    why =
        "it is a host address; pass a mirror, ferry::in() or ferry::inout(), or for a __device__ "
        "variable ferry::symbol<variable>.address()";
  } else {
    why = "it is a host address; write ferry::mirror m(object, ferry::symbol<variable>) instead";
  }
  throw error(errc::host_pointer, std::move(path),
              subject(to) + " holds the pointer " + address_text(pointer) + ", which the GPU cannot reach: " + why);
}

const context no_context;

class pointer_checker final : public slot_visitor {
 public:
  pointer_checker(const view& type, const destination& to) : slot_visitor(no_context), type_(type), to_(to) {}

  void check(address element, std::size_t index) {
    index_ = index;
    const frame whole = root_frame(element, type_);
    if (!type_.dynamic) return static_cast<void>(run(whole));
    // Finding these slots runs the user's rules, which were written for a host structure and may read through a device
    // pointer. So a rule is asked only about a word that would be refused if it were a pointer.
    const std::size_t stride = type_.alignment < sizeof(address) ? 1 : sizeof(address);
    for (address word = element; word + sizeof(address) <= element + type_.extent; word += stride) {
      if (!is_suspect(load(bytes_at(word)))) continue;
      try {
        run(whole, {word, word + sizeof(address)});
      } catch (const slot_error&) {  // NOLINT(bugprone-empty-catch): a rule that needs outer<T>() cannot say
      }
    }
  }

 private:
  backend& gpu() {
    if (gpu_ == nullptr) gpu_ = &open_device({}).device();
    return *gpu_;
  }

  bool is_suspect(address value) {
    if (!may_be_empty_pointer(value)) return !can_reach(gpu(), value);
    return !type_.reads_through_pointers && hides_unreachable_address(gpu(), value);
  }

  [[nodiscard]] std::string path() const {
    return tidy_type_name(type_.name) + (to_.is_array ? "[" + std::to_string(index_) + "]" : "") + members();
  }

  void on_slot(const slot_found& slot) override {
    if (slot.kind == slot_kind::blank || slot.kind == slot_kind::constant) return;
    const address value = load(slot.bytes);
    if (value == 0) return;
    if (slot.kind != slot_kind::code) {
      if (!can_reach(gpu(), value)) refuse_pointer(gpu(), value, path(), to_);
    } else if (slot.table->functions == nullptr) {
      if (gpu().classify(value).kind == memory_kind::device) return;
      throw error(errc::host_pointer, path(),
                  subject(to_) + " holds the host's vtable pointer; mirror the object, which translates it");
    } else if (std::ranges::count(slot.table->functions(), value) != 0) {
      throw error(errc::host_pointer, path(),
                  subject(to_) + " holds the host's address of a function; mirror the object, which translates it");
    }
  }

  const view& type_;
  const destination& to_;
  std::size_t index_ = 0;
  backend* gpu_ = nullptr;
};

}  // namespace

void require_reachable(address pointer, const destination& to) {
  if (pointer == 0) return;
  backend& gpu = open_device({}).device();
  if (!can_reach(gpu, pointer)) refuse_pointer(gpu, pointer, {}, to);
}

void require_reachable(const view& elements, const void* first, std::size_t count, const destination& to) {
  pointer_checker checker(elements, to);
  for (std::size_t index = 0; index != count; ++index) {
    checker.check(address_of(first) + index * elements.size, to.first_index + index);
  }
}

}  // namespace ferry::detail
