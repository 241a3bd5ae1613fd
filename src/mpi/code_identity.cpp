#include "mpi/code_identity.hpp"

#include <link.h>

#include <span>

namespace ferry::detail {

loaded_modules::loaded_modules() {
  const auto add_module = [](dl_phdr_info* module, std::size_t /*size*/, void* list) {
    const std::span headers(module->dlpi_phdr, module->dlpi_phnum);
    std::uint64_t identity = digest_of(std::as_bytes(headers));
    for (const auto& header : headers) {
      if (header.p_type != PT_NOTE) continue;
      identity = digest_of({bytes_at(module->dlpi_addr + header.p_vaddr), header.p_memsz}, identity);
    }
    for (const auto& header : headers) {
      if (header.p_type != PT_LOAD) continue;
      const address first = module->dlpi_addr + header.p_vaddr;
      static_cast<std::vector<loaded_segment>*>(list)->push_back(
          {identity, module->dlpi_addr, {first, first + header.p_memsz}});
    }
    return 0;
  };
  dl_iterate_phdr(add_module, &segments_);
}

std::optional<code_slot> loaded_modules::name(std::uint64_t offset, address code) const noexcept {
  for (const loaded_segment& s : segments_) {
    if (s.addresses.contains(code)) return code_slot{offset, s.module, code - s.module_base};
  }
  return std::nullopt;
}

std::optional<address> loaded_modules::find(const code_slot& named) const noexcept {
  for (const loaded_segment& s : segments_) {
    const address code = s.module_base + named.offset_in_module;
    if (s.module == named.module && s.addresses.contains(code)) return code;
  }
  return std::nullopt;
}

}  // namespace ferry::detail
