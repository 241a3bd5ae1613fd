#pragma once

#include <ferry/detail/bridge/image.hpp>

#include "mirror/summary.hpp"

#include <string>

namespace ferry::detail {

std::string report_text(const summary& totals, const statistics& figures, device where);
std::string dot_text(const summary& totals);

}  // namespace ferry::detail
