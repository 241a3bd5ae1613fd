// One pull, in three steps: download, check, commit. Until the last, the host is untouched.
#pragma once

#include <ferry/detail/bridge/image.hpp>

#include "mirror/coverage.hpp"
#include "mirror/future_host.hpp"
#include "mirror/slot_translation.hpp"

#include <mutex>
#include <optional>
#include <vector>

namespace ferry::detail {

class pull_transaction final : public future_host {
 public:
  /// Waits for the stream, and downloads the objects of `planned`, which is the plan of the host as it is.
  pull_transaction(const mirror_call& of, const coverage& what, shared_plan planned, download_routes& routes,
                   shape_check check);

  /// Translates what kernels did, and brings what that newly reaches. Returns the plan of the host as it will be.
  /// Throws a refusal, or whatever a rule throws. The first plan `lacks_counted_objects` if a count has come back
  /// without them, so that it is out of date even if host and device agree.
  shared_plan check(bool lacks_counted_objects);

  /// The plan of what the first plan has and `next` has not. Null if there is nothing.
  [[nodiscard]] shared_plan plan_of_unlinked(const plan& next);
  /// Whether elements with pointers have come back though no count of the plan's covers them.
  [[nodiscard]] bool brought_spare_objects() const noexcept { return brought_spare_objects_; }

 private:
  void prepare(const object_graph& walking, range level) override;
  [[nodiscard]] bool was_dropped(address byte) const override;

  void copy_for_rules_if_needed(const plan& planned);
  bool translate_planned_frames();
  [[nodiscard]] bool has_same_edges(const plan& planned) const;
  shared_plan follow_changes();
  bool bring_the_rest(const plan& next);
  void require_only_tails(const plan& next, const interval_set& dropped) const;
  void require_no_dropped_text(const plan& next) const;
  void bring_elements(const object_graph& walking, std::span<const std::pair<std::size_t, range>> frames);
  bool bring_last_spare_elements(const plan& next);
  std::vector<range> bring_spare_elements(const plan& planned, flow kinds);
  void require_host_unchanged(const plan& next);

  /// Calls `use(range)` for those of the bytes whose slots have not been translated.
  template <class Use>
  void for_each_untranslated(range bytes, const Use& use) const;
  /// Calls `use(range)` for those of the bytes that the host may have freed.
  template <class Use>
  void for_each_dropped(range bytes, const Use& use) const;

  struct drop_test {
    const pull_transaction& of;
    bool operator()(address byte) const { return of.was_dropped(byte); }
  };

  const coverage& what_;
  shared_plan sent_;
  shape_check check_;
  drop_test drop_test_{*this};
  slot_translation slots_{call, sent, *this, drop_test_};
  graph_trait traits_ = sent.walked().traits;
  interval_set translated_;  // besides the plan's own objects
  interval_set scanned_;     // spare bytes that have been searched for what is not zero
  bool brought_more_ = false;
  bool brought_spare_objects_ = false;
  mutable std::once_flag planned_host_;
  mutable shared_plan whole_host_;
};

}  // namespace ferry::detail
