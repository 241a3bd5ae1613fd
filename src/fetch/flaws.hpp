// What would make a kernel fault. The walk finds bad counts and wild pointers, and the rest shows in its edges.
#pragma once

#include "fetch/device_source.hpp"

#include <optional>
#include <vector>

namespace ferry::detail {

enum class scratch_memory { ignored, checked };

/// Why a kernel cannot follow the link, if it cannot.
std::optional<refusal> check_link(const edge& link, const device_source& memory);

/// In the order of their frames and slots, once each. Those that lie behind a host pointer are left out.
std::vector<flaw> all_flaws(const object_graph& walked, const device_source& memory, scratch_memory scratch);

}  // namespace ferry::detail
