// Makes a fresh seen copy fit for rules to read: no device address is left where a description names a slot.
#pragma once

#include <ferry/detail/containers/layout.hpp>

#include "device/code_map.hpp"
#include "fetch/parcel.hpp"
#include "walk/slot_visitor.hpp"

#include <cstring>
#include <optional>

namespace ferry::detail {

/// `slot` is in a seen copy, which only the rules take for const.
inline void store_word(const std::byte* slot, address value) noexcept {
  std::memcpy(const_cast<std::byte*>(slot), &value, sizeof value);
}

/// Gives an object in a parcel's seen copy the host's vtable pointers. False if its first is not a known one.
inline bool adopt_vtables(const parcel& holder, const std::byte* object, const code_table& table, code_map& code) {
  constexpr std::size_t vtable_reach = 64 * kib;  // a class's other vtables follow its first
  const std::byte* const raw = holder.raw + (object - holder.seen);
  const address primary = load_word(raw);
  if (holder.on_host || primary == 0) return true;
  for (std::size_t offset = 0; offset + sizeof(address) <= table.object_size; offset += sizeof(address)) {
    const address candidate = load_word(raw + offset);
    if (candidate - primary >= vtable_reach) continue;
    if (const std::optional<address> on_host = code.to_host(table, candidate)) {
      store_word(object + offset, *on_host);
    } else if (offset == 0) {
      return false;
    }
  }
  return true;
}

/// It evaluates no rule. So the pointers that only `custom` or `FERRY_HIDDEN` can find keep their device values, which
/// those two need to see.
class masker final : public slot_visitor {
 public:
  /// Pointers become `absent`.
  masker(const context& objects, code_map& code, address absent = 0)
      : slot_visitor(objects), code_(code), absent_(absent) {
    staged = true;
  }

  void mask(const parcel_part& part) {
    holder_ = part.of;
    run(part.as_frame());
  }

 private:
  bool admits(const entry_preview& entry) override {
    if (!entry.has_expression || !entry.dynamic) return true;
    if (entry.is_pointer) store_word(entry.slot, absent_);
    return false;
  }

  bool adopts(const std::byte* object, const code_table& table) override {
    return adopt_vtables(*holder_, object, table, code_);
  }

  void on_slot(const slot_found& slot) override {
    if (slot.kind == slot_kind::constant) {
      // A vector keeps its size, as the other containers do. It alone has two constants after its pointer.
      if (slot.bytes - 2 * word_size == last_pointer_ && slot.size == word_size &&
          last_constant_ == slot.bytes - word_size) {
        const address size = load_word(last_constant_) - load_word(holder_->raw + (last_pointer_ - holder_->seen));
        store_word(last_constant_, absent_ + size);
        store_word(slot.bytes, absent_ + size);
      }
      last_constant_ = slot.bytes;
    } else if (slot.kind == slot_kind::pointer) {
      store_word(last_pointer_ = slot.bytes, absent_);
    } else if (slot.kind == slot_kind::blank || (slot.kind == slot_kind::code && slot.table->functions != nullptr)) {
      std::memset(const_cast<std::byte*>(slot.bytes), 0, slot.size);
    }
  }

  code_map& code_;
  address absent_;
  const parcel* holder_ = nullptr;
  const std::byte* last_pointer_ = nullptr;
  const std::byte* last_constant_ = nullptr;
};

}  // namespace ferry::detail
