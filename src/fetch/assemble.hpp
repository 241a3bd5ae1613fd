// Turns a survey into a clone. The planner's layout joins the blocks by their device addresses, which keeps identity.
#pragma once

#include <ferry/clone.hpp>

#include "fetch/survey.hpp"
#include "plan/layout.hpp"

#include <vector>

namespace ferry::detail {

/// A layout whose "host" addresses are the device's.
layout lay_out(const survey& found);

/// The links that lead into no block. Each is a `dangling_link` if a kernel could follow it all the same.
std::vector<fetch_flaw> stray_links(survey& found, const layout& held);

cloned assemble(const survey& found, const layout& held);

}  // namespace ferry::detail
