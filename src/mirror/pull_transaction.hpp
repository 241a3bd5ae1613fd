// Brings a plan's memory back to the host.
//
// Objects with slots go to an snapshot first, where everything that a kernel did to their pointers is checked. Only
// then is the host written: flat data straight from staging, and last the objects, when no CUDA call is left that could
// fail.
#pragma once

#include "mirror/slot_translator.hpp"
#include "mirror/snapshot.hpp"
#include "mirror/transfer_history.hpp"
#include "plan/plan.hpp"
#include "support/interval_set.hpp"

#include <optional>
#include <vector>

namespace ferry::detail {

/// How a plan's memory comes back. The first pull works it out, and later ones of the same plan use it again.
struct download_routes {
  std::optional<std::vector<range>> objects;  ///< the snapshot's ranges
  std::optional<route> flat;
};

class pull_transaction {
 public:
  struct surroundings {
    const image_link& link;
    const address_map& image;
    const transfer_history& record;
    path_context names;
  };

  pull_transaction(const surroundings& around, const plan& sent, download_routes& way);

  /// Throws, with the host untouched, if a kernel left a pointer that cannot come back.
  void check();

  /// After `check`: the objects outside the plan that a kernel's pointers lead to, of those that the transfer history
  /// knows well.
  [[nodiscard]] std::span<const frame> newly_reached() const noexcept { return newly_reached_; }

  /// Returns whether a kernel changed any pointer.
  bool write();

  /// For the walk after `write`: brings back those of these frames that the plan did not have, before they are read.
  void wake(const object_graph& walking, range level);

  /// Brings back what `next` has that neither the plan nor `wake` did. Returns whether there was any.
  bool receive_the_rest(const plan& next);

  /// Whether `wake` has brought anything back since the last call.
  bool take_woke() noexcept { return std::exchange(woke_, false); }

 private:
  void check_recorded(std::size_t task, std::vector<edit>& edits) const;
  [[nodiscard]] bool is_as_last_sent(address slot, const patch& expected, const std::byte* bytes) const;
  void check_changed(const patch& sent, const std::byte* bytes, std::vector<edit>& edits) const;
  void check_open_frames();
  void check_newly_reached();
  void note_newly_reached(const plan& source, const frame& first, range fresh);
  void write_objects(std::size_t task) const;
  void wake_frame(const object_graph& walking, std::size_t index, range wanted);

  /// Calls `use(range)` for the bytes that have not come back, or not as objects with slots.
  template <class Use>
  void for_each_missing(range bytes, bool as_objects, const Use& use) const;

  surroundings around_;
  const plan& plan_;
  download_routes& way_;
  selection staged_;
  snapshot snapshot_;
  image_reader reader_;
  std::vector<std::vector<edit>> edits_;
  std::vector<frame> newly_reached_;
  interval_set woken_;
  interval_set received_later_;
  bool woke_ = false;
};

}  // namespace ferry::detail
