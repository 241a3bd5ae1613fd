// Finds read-only memory before a pull would fault on it.
#pragma once

#include <ferry/error.hpp>

#include "plan/plan.hpp"
#include "support/mappings.hpp"

#include <string>
#include <vector>

namespace ferry::detail {

/// Ascending ranges that are all writable only if every byte that the plan always brings back is. Gaps that hold no
/// page of their own are taken in, so a dense heap is one range.
std::vector<range> pages_written_by(const plan& planned);

/// Throws `errc::bad_pointer` unless all those are.
void require_writable(const plan& planned, const mapping_probe& mappings, const path_context& names);

class writable_check {
 public:
  explicit writable_check(const mapping_probe& mappings) noexcept : mappings_(mappings) {}

  [[nodiscard]] bool is_writable(range bytes) {
    if (!writable_.contains(bytes)) writable_ = mappings_.accessible(bytes, access::write);
    return writable_.contains(bytes);
  }
  [[nodiscard]] bool is_readable(range bytes) const {
    return mappings_.accessible(bytes, access::read).contains(bytes);
  }

  /// The page from the first of the bytes that cannot be written. Empty if all can.
  [[nodiscard]] range first_unwritable_page(std::span<const range> all);
  [[nodiscard]] error explain(range unwritable, std::string path) const;

 private:
  const mapping_probe& mappings_;
  range writable_;
};

}  // namespace ferry::detail
