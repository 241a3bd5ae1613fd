// Tells which memory a rule may read through a pointer, by the names in its text. With `array(self.lengths[i])` that is
// whatever a member called `lengths` leads to. So the push of other memory need not look for counts in it.
#pragma once

#include "mirror/transfer_history.hpp"

#include <memory>
#include <set>
#include <string_view>

namespace ferry::detail {

class named_blocks {
 public:
  /// Takes in the plan of a part. The first call after each new whole plan also passes over all of the history.
  void update(const transfer_history& history, const plan& part);
  /// Takes in the plan of a part that a pull has relinked, unless `update` has yet to pass over the history anyway.
  void keep_up(const transfer_history& history, const plan& part) noexcept;

  /// Whether the edge is a pointer whose member some rule names.
  [[nodiscard]] bool is_named(const edge& e) const noexcept;
  /// Whether such a pointer leads to some of those bytes, or once did.
  [[nodiscard]] bool overlaps(range bytes) const noexcept { return bytes_.overlaps(bytes); }

 private:
  void add_rules(const object_graph& walked);
  void add_blocks(const transfer_history& history, const object_graph& walked);

  std::weak_ptr<const plan> whole_;
  std::set<const char*> rules_;
  std::set<std::string_view> names_;  // that follow a `.` or a `->` in those
  interval_set bytes_;
};

}  // namespace ferry::detail
