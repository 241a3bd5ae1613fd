// Walks a device structure, with one round trip for each turn of a description rather than for each pointer.
//
// All the waiting objects of one view take each turn together. Between two turns, the views that the first led to are
// finished, so that a member has wholly arrived before a later rule reads through it. The exception is a view that is
// already under way, further up: its objects have arrived, and wait for its next batch. A tree is thus walked a level
// at a time, and the depth of the stack is at most the number of views.
#pragma once

#include <ferry/detail/bridge/image.hpp>

#include "fetch/depot.hpp"
#include "fetch/masker.hpp"
#include "fetch/scout.hpp"

#include <array>
#include <map>
#include <memory>
#include <vector>

namespace ferry::detail {

class survey {
 public:
  enum class on_flaw { stop, go_on };

  /// Walks it all. The pointer in `from` is overwritten. With `on_flaw::stop` it throws for the first fetch_flaw.
  survey(const roots& from, const options& settings, on_flaw manner);

  /// The first is the holder of the root.
  [[nodiscard]] const stable_vector<parcel*>& parcels() const noexcept { return parcels_; }
  [[nodiscard]] const stable_vector<fixup>& fixups() const noexcept { return fixups_; }
  /// A fetch_flaw may be there more than once.
  [[nodiscard]] const std::vector<fetch_flaw>& flaws() const noexcept { return flaws_; }
  [[nodiscard]] territory& memory() noexcept { return memory_; }

 private:
  struct queue {
    std::vector<parcel_part> waiting;
    bool under_way = false;
  };

  /// What the harvests of one turn leave to be done.
  struct aftermath {
    std::vector<std::pair<entry_path, const view*>> leads;
    entry_path next_turn;
    std::vector<parcel_part> unready;
  };

  struct worker {
    explicit worker(const survey_settings& settings)
        : walk_visitor(settings), mask(settings.objects, settings.from.code()) {}
    scout walk_visitor;
    masker mask;
  };

  /// One task's share of a turn, from running the rules to queueing what they led to.
  struct alignas(128) share_of_turn {
    harvest found;
    std::array<std::vector<parcel*>, depot::lane_count + 1> lanes;
    std::vector<cargo> ordered;
    std::vector<std::pair<const view*, std::vector<parcel_part>>> fresh;
  };

  void finish(const view* seen_as);
  void take_turn(std::span<const parcel_part> parts, const entry_path& turn, aftermath& left);
  void claim(std::span<share_of_turn> shares);
  void bring_home(std::span<share_of_turn> shares);
  void show_small(share_of_turn& mine, masker& mask);
  void show_rest();
  void collect(share_of_turn& done, aftermath& left);
  worker& worker_at(unsigned index);

  device_context& context_;
  stream stream_;
  territory memory_;
  depot copies_;
  stand_ins stand_in_;
  survey_settings settings_;
  std::array<std::unique_ptr<worker>, most_threads> workers_;

  parcel root_{};
  std::vector<std::byte> raw_root_;
  std::map<const view*, queue> queues_;
  std::vector<share_of_turn> shares_;
  std::vector<parcel*> rest_;  // of this turn: the parcels that are in no lane, and those of them that are to be walked
  std::vector<parcel*> fresh_rest_;

  stable_vector<parcel*> parcels_;
  stable_vector<fixup> fixups_;
  std::vector<fetch_flaw> flaws_;
};

}  // namespace ferry::detail
