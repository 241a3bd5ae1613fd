// Tells which of an image's memory only one part leads to, in time that follows the part.
#pragma once

#include "mirror/coverage.hpp"
#include "mirror/recorded_pointers.hpp"

#include <vector>

namespace ferry::detail {

class private_memory {
 public:
  /// `all` counts every recorded pointer.
  private_memory(const mirror_call& call, const coverage& part, const pointer_counts& all);

  /// Whether no recorded pointer but the part's leads into those bytes, or into a run that they touch.
  [[nodiscard]] bool has(range bytes) const;

  /// The recorded pointers that the part has or leads to.
  [[nodiscard]] const std::vector<edge>& reached() const noexcept { return reached_; }

  /// Brings the counts up to date with a push of the part.
  void recount(const plan& sent, pointer_counts& all) const;

 private:
  const layout_changes& runs_;
  std::span<const range> parts_;
  const pointer_counts& all_;
  std::vector<edge> reached_;
  std::vector<edge> shared_;  // those that the rest leads to as well
  pointer_counts own_;        // the others
};

}  // namespace ferry::detail
