// Copies one slice between the host structure and a staging buffer.
#pragma once

#include "core/schedule.hpp"
#include "support/function_ref.hpp"
#include "transfer/route.hpp"

#include <cstddef>

namespace ferry::detail {

/// Fills the slice's part of the buffer, and applies the patches there.
void gather_slice(const route& way, const slice& which, std::byte* buffer) noexcept;

/// Is shown each part of a download that passes through staging, on any thread, just before that is written.
using inspector = function_ref<void(range offsets, const std::byte* bytes)>;

void scatter_slice(const route& way, const slice& which, const std::byte* buffer, const inspector* inspect);

}  // namespace ferry::detail
