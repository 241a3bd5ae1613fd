// Finds where objects' slots are and what kind they are, and follows none of them.
#pragma once

#include "support/function_ref.hpp"
#include "walk/frame_visitor.hpp"

#include <optional>

namespace ferry::detail {

enum class slot_kind { pointer, blank, constant, code, kept };

struct slot_found {
  const std::byte* bytes;  ///< in what the rules see
  address where;           ///< in the real object
  std::size_t size;
  slot_kind kind;
  slot_trait traits = slot_trait::none;
  const code_table* table = nullptr;
};

struct entry_found {
  const entry_preview& preview;
  address where;  ///< its member, in the real object
};

/// What to tell of a run. The callables must outlive the visitor.
struct slot_handlers {
  std::optional<function_ref<void(const slot_found&)>> on_slot = {};
  /// Returns whether to run the entry.
  std::optional<function_ref<bool(const entry_found&)>> on_entry = {};
  std::optional<function_ref<void(address object, const unlisted_bytes&)>> on_unlisted = {};
};

class slot_visitor : public frame_visitor {
 public:
  /// Without a source it reads memory in place.
  explicit slot_visitor(const context& objects, const memory_source* source = nullptr,
                        const slot_handlers& handlers = {})
      : frame_visitor(objects, source, rules::only_for_outline), source_(source), handlers_(handlers) {
    staged = staged || handlers.on_entry.has_value();
  }

  virtual ~slot_visitor() = default;

  using frame_visitor::members;

 protected:
  virtual void on_slot(const slot_found& slot) {
    if (handlers_.on_slot) (*handlers_.on_slot)(slot);
  }

 private:
  void report(const std::byte* slot, std::size_t size, slot_kind kind, slot_trait traits = slot_trait::none,
              const code_table* table = nullptr) {
    if (in_frame(slot)) on_slot({slot, home(slot), size, kind, traits, table});
  }

  bool admits(const entry_preview& entry) override {
    if (!in_frame(entry.slot)) return admits_on_the_way(entry);
    return !handlers_.on_entry || (*handlers_.on_entry)({entry, home(entry.slot)});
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
  void unlisted(const std::byte* object, const unlisted_bytes& bytes) final {
    if (handlers_.on_unlisted && in_frame(object)) (*handlers_.on_unlisted)(home(object), bytes);
  }

  /// Matters only on the way to a table, through objects that are already known to be sound.
  std::span<const std::byte> searchable(const std::byte* /*slot*/, address target) final {
    if (outlining) return {};
    const bool is_copied = source_ != nullptr && source_->way_of_reading() != memory_source::reading::in_place;
    return is_copied ? source_->searchable(target) : std::span<const std::byte>(bytes_at(target), most_bytes);
  }
  address vtable_at(const std::byte* /*slot*/, address /*target*/) final { return 0; }

  const memory_source* source_;
  slot_handlers handlers_;
};

}  // namespace ferry::detail
