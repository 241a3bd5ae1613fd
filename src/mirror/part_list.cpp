#include <ferry/parts.hpp>

namespace ferry {

void part_list::add(const part_list& more) {
  ranges_.insert(ranges_.end(), more.ranges_.begin(), more.ranges_.end());
  if (mistake_.container == 0) mistake_ = more.mistake_;
}

detail::transfer_scope part_list::scope() const noexcept {
  return {false, ranges_, mistake_.container != 0 ? &mistake_ : nullptr};
}

}  // namespace ferry
