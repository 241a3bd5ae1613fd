// Follows the pointers that a rule's text spells out, as in `self.object->kind->id`, before the rule does.
//
// It reads the text from the left, for as long as all of it is certain to be evaluated. It knows the members that
// descriptions list, `->`, a final `[` or a leading `*`, and tests for null that come before `&&` or `?`.
#pragma once

#include "core/memory_source.hpp"
#include "support/function_ref.hpp"

#include <optional>

namespace ferry::detail {

/// The first pointer that the rule would follow and for whose slot `check` has a refusal.
std::optional<broken_chain> find_broken_chain(const site& entry, const std::byte* self,
                                              function_ref<std::optional<refusal>(const std::byte* slot)> check);

}  // namespace ferry::detail
