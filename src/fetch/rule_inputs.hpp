// Prepares the memory that rules see when they read through pointers.
//
// What a rule reads cannot be known, and a wrong read would end the process. So before such a rule runs:
// - every block that the walk has found is downloaded, and every pointer that it has found leads to a seen copy;
// - the members whose own rules have yet to run lead to copies of their targets, whose pointers are guessed;
// - an object from which a flaw can be reached is marked, and runs no more such rules;
// - the pointers that the rule's text spells out are checked.
//
// On the host device rules read the structure where it is, and need only the last two, until a member whose rule has
// yet to run is wild.
#pragma once

#include "fetch/device_copies.hpp"
#include "fetch/guessed_words.hpp"
#include "support/interval_map.hpp"

#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

namespace ferry::detail {

class rule_inputs {
 public:
  rule_inputs(allocation_table& allocations, device_copies& copies, const mapping_probe& mappings, code_map& code)
      : allocations_(allocations), copies_(copies), mappings_(mappings), code_(code) {}

  /// The copies stay, with what has been done to them.
  void start_walk();
  /// See `memory_source::prepare_turn`.
  void prepare_turn(const object_graph& walking, std::span<const waiting_frame> frames,
                    std::span<const waiting_entry> entries);
  [[nodiscard]] std::size_t turns_since_flawed(range object) const;
  /// Why a rule cannot follow the pointer that it sees in `slot`, if it cannot.
  [[nodiscard]] std::optional<refusal> check_seen_pointer(const std::byte* slot) const;

  /// After a walk: whether its rules all saw what they would see now. If not, it must be made again.
  bool have_settled(const object_graph& walked);

  /// The slots of the links that have held rules back by leading nowhere.
  [[nodiscard]] const std::set<address>& wild_links() const noexcept { return wild_links_; }

 private:
  /// Memory that may hold pointers at multiples of `stride`.
  struct unknown_bytes {
    range bytes;
    std::size_t stride;
    std::uint8_t depth;     ///< to which pointers are guessed from their targets
    bool is_owner = false;  ///< it is the object whose entry is waiting
  };

  void forget_changes() noexcept;
  [[nodiscard]] bool can_be_followed_in_place(const waiting_entry& entry);
  void bring_more_for_bad_counts(const object_graph& walked);
  void mark_wild_links(const frame& holder);
  void translate_frames(const object_graph& walking, std::span<const std::size_t> frames);
  void translate_slots(const edge& e);
  void guess_targets(std::span<const waiting_entry> entries);
  [[nodiscard]] std::vector<address> possible_pointers(unknown_bytes in) const;
  bool guess_pointers(const unknown_bytes& in, std::span<const address> words, std::vector<unknown_bytes>& further);
  [[nodiscard]] range with_words_across_ends(range page) const;
  bool guess_pointer(address word, const unknown_bytes& in, std::vector<unknown_bytes>& further);
  void bring_target(allocation_info& in, range wanted, std::uint8_t depth, std::vector<unknown_bytes>& further);
  static void guess_later(allocation_info& in, range bytes, std::uint8_t depth, std::vector<unknown_bytes>& further);
  void show(address slot, address value);
  address translated(address value, allocation_info& in);
  void spread_marks(const object_graph& walking, std::span<const std::size_t> frames);
  void mark(const frame& holder, address slot);

  allocation_table& allocations_;
  device_copies& copies_;
  const mapping_probe& mappings_;
  code_map& code_;
  device_copies::page_list pages_;
  guessed_words guesses_;
  std::optional<zero_pages> zeros_;  // what a wild pointer leads to
  bool has_translated_ = false;
  std::set<std::tuple<address, address, std::uint8_t>> brought_whole_;  // allocations, with the depth
  std::size_t reach_after_bad_count_ = 0;
  std::size_t walks_ = 0;
  std::set<std::pair<address, address>> late_changes_;  // the slots and values shown after the usual walks

  // The rest is about the present walk.
  std::size_t turn_ = 0;
  std::size_t frames_known_ = 0;
  std::size_t flaws_known_ = 0;
  std::vector<std::size_t> revisited_;
  std::vector<address> late_slots_;  // of the waiting entries whose allocations did not come whole
  std::size_t downloads_seen_ = 0;
  bool has_changed_a_word_ = false;
  interval_map<std::size_t> marked_;  // with the turn
  bool has_new_marks_ = false;
  std::set<address> wild_links_;
};

}  // namespace ferry::detail
