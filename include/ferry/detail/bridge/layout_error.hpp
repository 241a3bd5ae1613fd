#pragma once

namespace ferry::detail {

/// Throws `errc::unsupported`, for a container that is not laid out as its adapter expects.
[[noreturn]] void refuse_layout(const char* type);

}  // namespace ferry::detail
