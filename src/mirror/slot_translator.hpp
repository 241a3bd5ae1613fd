// Finds the slots of elements as a kernel left them, and works out their host values.
//
// Recorded patches cannot tell where the pointers are in an element that was spare, that nothing reached, or whose
// tags a kernel may have changed. Here the description itself is run, on a copy that is made safe for rules to read.
#pragma once

#include "core/address_map.hpp"
#include "device/code_map.hpp"
#include "walk/slot_visitor.hpp"

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

/// Up to eight bytes that are to be written to the host in place of the device's.
struct edit {
  address where;
  std::uint64_t value;
  std::uint8_t size = sizeof value;
  patch_kind kind = patch_kind::blank;  ///< `one` or `many` if the value is a way to something
};

/// The host value of a pointer that a kernel left. Throws `slot_error`.
address host_pointer_for(const address_map& image, address slot, address on_device);

/// The host value of a function pointer that a kernel left. Throws `slot_error`.
address host_function_for(code_map& code, const code_table& table, address slot, address on_device);

class slot_translator final : public slot_visitor {
 public:
  slot_translator(const context& objects, const address_map& image, code_map& code)
      : slot_visitor(objects), image_(image), code_(code) {}

  struct job {
    const frame& elements;
    const std::byte* raw;             ///< the elements as the device has them
    range wanted;                     ///< the host bytes whose slots are to be translated
    std::span<const patch> recorded;  ///< those of the elements, which the caller undoes itself where they are intact
    bool host_is_live;                ///< the host's pointers are those that were sent
    bool has_record = false;          ///< `recorded` has every slot that was sent
  };

  /// Appends to `edits`. Throws `slot_error`.
  void translate(const job& work, std::vector<edit>& edits);

 private:
  void on_slot(const slot_found& slot) override;
  const std::byte* make_readable(const frame& element, const std::byte* raw);
  void keep_host_value(const slot_found& slot);
  void refuse_if_new(const slot_found& slot) const;
  [[nodiscard]] std::optional<patch> recorded_at(address slot) const noexcept;

  const address_map& image_;
  code_map& code_;
  const job* job_ = nullptr;
  std::uint64_t to_offset_ = 0;
  std::vector<edit>* edits_ = nullptr;
  std::vector<std::byte> readable_;
};

}  // namespace ferry::detail
