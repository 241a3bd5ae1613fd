// Judges each edge of a walk against the transfer history.
#pragma once

#include "mirror/transfer_history.hpp"
#include "walk/walk_visitor.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ferry::detail {

class history_check final : public edge_check {
 public:
  enum class duty {
    observe,   ///< for a push: only note whether anything differs
    tolerate,  ///< for an unchecked pull: also keep a count that grew from making spare elements live
    enforce,   ///< for a checked pull: also object to what the host has changed
  };

  history_check(const transfer_history& record, duty task) noexcept : history_(record), duty_(task) {}

  std::string review(edge& found, const frame_visitor& by) const override;
  [[nodiscard]] std::optional<address> review_slots(std::span<const edge> found, range window,
                                                    const frame_visitor& by) const override;
  [[nodiscard]] bool saw_difference() const noexcept { return differs_; }
  /// The slots whose change was let pass only because a partial transfer may have caused it.
  [[nodiscard]] std::span<const address> given_the_doubt() const noexcept { return doubtful_; }

 private:
  [[nodiscard]] bool contradicts_record(address slot, const view& seen_as, bool exists) const;
  [[nodiscard]] bool explained_by_partial_transfer(const edge& found, const frame& holder,
                                                   std::span<const range> consulted) const;

  const transfer_history& history_;
  duty duty_;
  mutable std::atomic<bool> differs_{false};
  mutable std::mutex mutex_;
  mutable std::vector<address> doubtful_;
};

}  // namespace ferry::detail
