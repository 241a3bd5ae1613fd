#include "mirror/held_memory.hpp"

#include "support/text.hpp"

namespace ferry::detail {

range held_memory::usable_around(range block) const {
  const range run = image().run_around(block.begin);
  return bounds_.probes_held_memory && run.contains(block.begin) ? run & host_memory::usable_around(block & run) : run;
}

range held_memory::held_from(address first) const {
  const range rest{first, std::max(first, image().run_around(first).end)};
  return rest.empty() ? rest : range{first, std::max(first, usable_around(rest).end)};
}

refusal held_memory::explain(const reference& pointer, range block, std::size_t usable) const {
  if (image().run_around(block.begin).contains(block.begin + usable))
    return host_memory::explain(pointer, block, usable);
  return {errc::shape_changed, "it now leads to " + size_text(block.size()) + " at " + address_text(block.begin) +
                                   ", of which the image holds " + size_text(usable) + "; call push()"};
}

std::span<const std::byte> held_memory::searchable(address first) const {
  return {bytes_at(first), held_from(first).size()};
}

std::optional<refusal> held_memory::search_further(range searched) const {
  return refusal{errc::shape_changed, "there is no terminator in the " + size_text(searched.size()) + " at " +
                                          address_text(searched.begin) + " that the image holds; call push()"};
}

}  // namespace ferry::detail
