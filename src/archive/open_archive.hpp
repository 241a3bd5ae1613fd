// Makes a clone of an archive, trusting none of its sizes, offsets or addresses.
#pragma once

#include <ferry/clone.hpp>
#include <ferry/detail/bridge/type_fingerprint.hpp>

#include <cstddef>
#include <string>

namespace ferry::detail {

/// Works in place, and allocates only to throw: `errc::type_mismatch`, or the error that the writer met. `archive` has
/// `archive_alignment`. `writer` names its origin in errors, as "rank 3" does.
cloned open_archive(clone_memory archive, std::size_t size, const type_fingerprint& expected,
                    const std::string& writer);

}  // namespace ferry::detail
