// Many small parts are planned in groups, each by one thread from start to end. That spares the threads a meeting after
// every stage, which would take longer than the work does.
//
// It serves only where the groups cannot affect each other: the host has changed no shape in them, and none moves a
// count without its pointer.
#pragma once

#include "mirror/mirror_call.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// What a push of parts sends, and what the history is to record of that.
struct planned_push {
  std::vector<shared_plan> plans;
  history_change change = {.is_push = true};
};

/// The parts may be in any order, and may overlap. Gives no plans if the parts need one plan for all. It changes
/// nothing.
planned_push plan_in_groups(const mirror_call& call, std::span<const range> parts);

}  // namespace ferry::detail
