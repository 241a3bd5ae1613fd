// Finds what the host has changed since the last transfer, by holding a walk's edges against the history.
#pragma once

#include "mirror/transfer_history.hpp"
#include "walk/walk_policy.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::detail {

/// The problem that `pull` reports for a change by the host.
std::string host_has(std::string_view change);

class history_check final : public edge_check {
 public:
  enum class duty {
    observe,   ///< for a push: only note whether anything differs
    tolerate,  ///< for an unchecked pull: also keep a count that grew from making spare elements live
    enforce,   ///< for a checked pull: also object to what the host has changed
  };

  history_check(const transfer_history& history, duty task) noexcept : history_(history), duty_(task) {}

  [[nodiscard]] bool knows(const frame& found) const override;
  std::string review(edge& found) const override;
  [[nodiscard]] std::optional<slot_error> review_slots(const frame& visited, std::span<const edge> found,
                                                       range window) const override;

  [[nodiscard]] bool saw_difference() const noexcept { return differs_; }
  /// Whether it has held an array of objects at its recorded size, though the host's count is larger.
  [[nodiscard]] bool held_back_objects() const noexcept { return held_back_; }
  /// The changes of counts and tags that a partial transfer may have caused. The caller must see that one did.
  [[nodiscard]] std::span<const slot_error> doubts() const noexcept { return doubts_; }

 private:
  [[nodiscard]] bool contradicts_history(address slot, const view& seen_as, bool exists) const;
  /// Returns the problem, unless it is only a doubt.
  std::string problem_unless_in_doubt(address slot, std::string problem) const;

  const transfer_history& history_;
  duty duty_;
  mutable std::atomic<bool> differs_{false};
  mutable std::atomic<bool> held_back_{false};
  mutable std::mutex mutex_;
  mutable std::vector<slot_error> doubts_;
};

}  // namespace ferry::detail
