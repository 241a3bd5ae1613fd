// The host as a pull will leave it. Everything that a pull checks, it checks here, so the real one stays untouched
// until `commit`.
//
// It is made of the snapshot, of late bytes that the plan did not have, and of the host's own for the rest. Copies
// start with the device's pointers, and the pull edits those.
#pragma once

#include "mirror/copied_host.hpp"
#include "mirror/coverage.hpp"
#include "mirror/image_reader.hpp"
#include "mirror/mirror_call.hpp"
#include "mirror/snapshot.hpp"
#include "support/function_ref.hpp"
#include "support/interval_map.hpp"

#include <cstdint>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace ferry::detail {

/// Up to eight bytes that the host is to get in place of the device's.
struct edit {
  address where;
  std::uint64_t value;
  std::uint8_t size = sizeof value;
};

/// A link that a kernel has aimed at memory which only the device has.
struct scratch_link {
  address slot;
  address start;  ///< on the device
  displacement by;
};

/// What is to be done to some copies.
struct edit_list {
  std::vector<edit> edits;
  std::vector<range> kept;                      ///< bytes that keep the host's value, and are not stored to
  std::vector<scratch_link> into_scratch = {};  ///< those of them that are links
  std::vector<range> unlike_host = {};          ///< other words whose values the two sides do not share
};

class future_host : public copied_host {
 public:
  future_host(const mirror_call& of, const plan& planned, download_routes& routes);

  [[nodiscard]] const snapshot& staged() const noexcept { return staged_; }
  [[nodiscard]] const image_reader& reader() const noexcept { return reader_; }

  /// Gives the snapshot's patched slots their host values. Returns whether any other byte that rules may read differs
  /// from the host's.
  bool restore_slots();
  /// Gives those that are blank on the device theirs too, which only rules need.
  void restore_blanks();

  /// Calls `use(range)` for those of the bytes that it has no copy of.
  void for_each_missing(range bytes, function_ref<void(range)> use) const;
  /// Calls `use(range, copy)` for the others.
  void for_each_copy(range bytes, function_ref<void(range, std::byte*)> use) const;
  /// Calls `use(range, copy)` for all the copies that are not in the snapshot.
  void for_each_late_copy(function_ref<void(range, const std::byte*)> use) const;
  /// Downloads those of the bytes that it has no copy of. Each range lies in one run.
  void bring(std::span<const range> wanted);

  /// Changes the copies alone.
  void write(const edit& change) const;
  /// Changes the copies, and what `commit` stores.
  void apply(std::vector<edit_list> lists);

  [[nodiscard]] std::vector<scratch_link> links_into_scratch() const;
  /// Whether some pointer with a count of zero has had that value.
  [[nodiscard]] bool is_empty_pointer(address host) const;

  /// Says that the device's word there is not what a push would send, so no later pull may assume that it is.
  void note_unlike_host(range slot) { unlike_host_.push_back(slot); }

  /// Makes the linked copy of what rules may read of `planned`, and of all late bytes.
  void copy_for_rules(const plan& planned, const coverage& what);

  /// Writes the host. `next` is the plan of the host as it is then. All that can fail, but for the device, does so
  /// first.
  void commit(const plan& next);

  [[nodiscard]] std::span<const std::byte> searchable(address first) const override;
  [[nodiscard]] vtable_lookup vtable_of(address object) const override;
  /// Functions are checked when they are translated.
  [[nodiscard]] std::optional<address> code_on_host(const code_table& /*table*/, address value) const override {
    return value;
  }

 protected:
  ~future_host() = default;

  /// Whether the host may have freed the byte.
  [[nodiscard]] virtual bool was_dropped(address byte) const = 0;

  /// Lets the searches of `next` that ended with a copy, and found no terminator, go on. Returns whether any will.
  bool lengthen_searches(const plan& next);

  const mirror_call& call;
  const plan& sent;

 private:
  [[nodiscard]] const std::byte* find(range bytes) const override;
  void assemble(range bytes, std::byte* into) const override;
  [[nodiscard]] std::span<const std::byte> join_long_search(address first, std::span<const std::byte> ahead) const;
  [[nodiscard]] std::span<const std::byte> join_late_text(std::span<const std::byte> copy, range rest) const;

  template <class LeavesOut, class Use>
  void for_each_piece(std::size_t task, selection chosen, const LeavesOut& leaves_out, const Use& use) const;
  [[nodiscard]] std::vector<segment> flat_segments(const plan& next) const;
  /// The first page that `sent` always brings back and that cannot be written. Empty if there is none.
  range first_unwritable_in_plan();
  void require_writable(const plan& next, std::span<const segment> flat);
  void download_changes(const plan& next, std::span<const segment> flat, selection wanted);
  void store(range bytes, const std::byte* copy, flow flows) const noexcept;

  download_routes& routes_;
  std::optional<range> unwritable_;  // worked out while `staged_` arrives, if that waits for the link
  snapshot staged_;
  image_reader reader_;
  bool is_restored_ = false;
  std::vector<char> task_differs_;  // from the host, as far as is known
  interval_map<address> late_;      // the distance from the host's bytes to their copies
  std::vector<aligned_copies> late_storage_;
  mutable std::mutex joined_mutex_;
  mutable std::map<std::pair<address, address>, aligned_copies> joined_texts_;  // by their starts and cuts
  std::map<address, std::vector<std::byte>> long_searches_;  // by their starts; for the bytes that have no copy
  std::vector<edit_list> lists_;
  std::vector<range> unlike_host_;
  mutable std::once_flag found_empty_pointers_;
  mutable std::vector<address> empty_pointers_;
  std::vector<range> kept_;  // sorted by `commit`
};

}  // namespace ferry::detail
