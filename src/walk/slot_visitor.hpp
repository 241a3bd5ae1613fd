#pragma once

#include "walk/frame_visitor.hpp"

namespace ferry::detail {

/// A visitor that is told where an object's slots are and what kind they are, and follows none of them.
class slot_visitor : public frame_visitor {
 public:
  enum class slot_kind { pointer, blank, constant, code, kept };

  struct slot_found {
    const std::byte* bytes;  ///< in what the rules see
    address where;           ///< in the real object
    std::size_t size;
    slot_kind kind;
    slot_trait traits = slot_trait::none;
    const code_table* table = nullptr;
  };

  explicit slot_visitor(const context& objects) : frame_visitor(objects, true) {}

 protected:
  ~slot_visitor() = default;
  virtual void on_slot(const slot_found& slot) = 0;

 private:
  void report(const std::byte* slot, std::size_t size, slot_kind kind, slot_trait traits = slot_trait::none,
              const code_table* table = nullptr) {
    if (in_frame(slot)) on_slot({slot, home(slot), size, kind, traits, table});
  }

  void pointer(const std::byte* slot, slot_trait traits) final {
    report(slot, sizeof(address), slot_kind::pointer, traits);
  }
  void on_reference(const reference& found) final {
    if (!has(found.traits, slot_trait::no_slot)) pointer(found.slot, found.traits);
  }
  void blank(const std::byte* slot, std::size_t size) final { report(slot, size, slot_kind::blank); }
  void constant(const std::byte* slot, std::size_t size) final { report(slot, size, slot_kind::constant); }
  void code(const std::byte* slot, const code_table& table) final {
    report(slot, sizeof(address), slot_kind::code, slot_trait::none, &table);
  }
  void kept(const std::byte* slot) final { report(slot, sizeof(address), slot_kind::kept); }

  // These two are reached only on the way to a table, through objects that are already known to be sound.
  std::span<const std::byte> searchable(const std::byte* /*slot*/, address target) final {
    return {bytes_at(target), outlining ? 0 : most_bytes};
  }
  address vtable_at(const std::byte* /*slot*/, address /*target*/) final { return 0; }
};

}  // namespace ferry::detail
