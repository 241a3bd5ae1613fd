// Runs one turn of a description over seen copies, checks each count and pointer, and notes what is to be fetched.
//
// A turn is an entry with an expression, and the entries without one that follow it. What the earlier turns found has
// arrived by then, so the expression may read through it.
#pragma once

#include "fetch/depot.hpp"
#include "fetch/parcel.hpp"
#include "fetch/stand_ins.hpp"
#include "fetch/territory.hpp"
#include "walk/frame_visitor.hpp"

#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace ferry::detail {

/// An entry and those that hold it, outermost first. Comparing two gives the order in which they are listed.
using entry_path = std::vector<const site*>;

/// What some parts gave in one turn.
struct harvest {
  std::vector<parcel*> parcels;
  std::vector<fixup> fixups;
  std::vector<fetch_flaw> flaws;
  /// The views with slots that the parcels have, each with an entry that leads to it.
  std::vector<std::pair<entry_path, const view*>> leads;
  /// The first entry of the next turn. Empty if there is none.
  entry_path next_turn;

  /// Parts that gave nothing, because they first need these previews, or these parcels to grow to these sizes.
  std::vector<parcel_part> unready;
  std::vector<range> previews;
  std::vector<std::pair<parcel*, std::size_t>> growth;
};

/// What all the scouts of a survey share.
struct survey_settings {
  device_context& from;
  const context& objects;
  territory& memory;
  const depot& copies;
  /// If given, the survey goes on past a fetch_flaw.
  stand_ins* stand_in;
};

class scout final : public frame_visitor {
 public:
  explicit scout(const survey_settings& settings);

  /// Throws `ferry::error`, or whatever a rule throws.
  void explore(const parcel_part& part, const entry_path& turn, harvest& into);

 private:
  bool admits(const entry_preview& entry) override;
  bool adopts(const std::byte* object, const code_table& table) override;
  void pointer(const std::byte* slot, slot_trait traits) override;
  void on_reference(const reference& pointer) override;
  void blank(const std::byte* slot, std::size_t size) override;
  void constant(const std::byte* /*slot*/, std::size_t /*size*/) override {}
  void code(const std::byte* slot, const code_table& table) override;
  std::span<const std::byte> searchable(const std::byte* slot, address target) override;
  address vtable_at(const std::byte* slot, address target) override;
  void refuse(const std::byte* slot, errc code, std::string_view problem) override;

  const entry_path& current_path();
  slot_place place_of(const std::byte* slot);
  void add_fixup(const std::byte* slot, fixup_kind kind, address value, std::size_t size);
  void add_parcel(const reference& pointer, address source, std::size_t size, std::size_t room, bool on_host);

  [[nodiscard]] bool host_can_read(const region& where) const noexcept;
  void order_preview(address target, std::size_t size);
  void search_further(const reference& pointer, const region& where);
  std::optional<std::size_t> bytes_in(const reference& pointer, count elements, const char* noun);
  bool fits(const reference& pointer, address target, std::size_t size, const region& where);
  void give_up(const reference& pointer, errc code, const std::string& problem);

  const survey_settings& settings_;
  region_cache regions_;
  std::size_t most_host_bytes_;
  arena storage_;
  std::unordered_set<std::string> member_texts_;
  entry_path path_;
  parcel* holder_ = nullptr;
  const entry_path* turn_ = nullptr;
  harvest* harvest_ = nullptr;
  bool ready_ = true;
};

}  // namespace ferry::detail
