#include "archive/code_identity.hpp"

#include "archive/digest.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

namespace ferry::detail {
namespace {

using program_header = ElfW(Phdr);

class loaded_module {
 public:
  explicit loaded_module(const dl_phdr_info& info) noexcept : info_(info), headers_(info.dlpi_phdr, info.dlpi_phnum) {}

  [[nodiscard]] address base() const noexcept { return info_.dlpi_addr; }

  [[nodiscard]] bool holds(std::uint64_t offset) const noexcept {
    return std::ranges::any_of(headers_, [&](const program_header& header) {
      return header.p_type == PT_LOAD && offset - header.p_vaddr < header.p_memsz;
    });
  }

  [[nodiscard]] std::uint64_t headers_digest() const noexcept { return digest_of(std::as_bytes(headers_)); }

  [[nodiscard]] std::uint64_t path_digest() const noexcept {
    return digest_of(std::as_bytes(std::span(std::string_view(info_.dlpi_name))));
  }

  [[nodiscard]] std::uint64_t build_digest() const noexcept {
    const std::span<const std::byte> id = build_id();
    return id.empty() ? contents_digest() : digest_of(id);
  }

 private:
  [[nodiscard]] std::span<const std::byte> bytes_of(const program_header& header) const noexcept {
    return {bytes_at(base() + header.p_vaddr), header.p_filesz};
  }

  [[nodiscard]] std::span<const std::byte> build_id() const noexcept {
    for (const program_header& header : headers_) {
      if (header.p_type != PT_NOTE) continue;
      const std::span<const std::byte> notes = bytes_of(header);
      const std::size_t alignment = header.p_align == 8 ? 8 : 4;
      ElfW(Nhdr) note;
      for (std::size_t at = 0; at + sizeof note <= notes.size();) {
        std::memcpy(&note, &notes[at], sizeof note);
        const std::size_t contents = align_up(at + sizeof note + note.n_namesz, alignment);
        if (contents + note.n_descsz > notes.size()) break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            std::memcmp(&notes[at + sizeof note], ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
          return notes.subspan(contents, note.n_descsz);
        }
        at = align_up(contents + note.n_descsz, alignment);
      }
    }
    return {};
  }

  /// Writable segments differ from run to run. The vtables in them are covered by their relocations, which are not
  /// writable. Reading a module is slow, so a result is kept until any module is unloaded.
  [[nodiscard]] std::uint64_t contents_digest() const noexcept {
    struct result {
      const program_header* module;
      std::uint64_t unloads;
      std::uint64_t digest;
    };
    thread_local std::array<result, 16> recent{};
    for (const result& known : recent) {
      if (known.module == headers_.data() && known.unloads == info_.dlpi_subs) return known.digest;
    }
    std::uint64_t digest = 0;
    for (const program_header& header : headers_) {
      if (header.p_type == PT_LOAD && (header.p_flags & (PF_R | PF_W)) == PF_R) {
        // The file's own header says where its debug sections end, which is no part of the code.
        digest = digest_of(bytes_of(header).subspan(header.p_offset == 0 ? sizeof(ElfW(Ehdr)) : 0), digest);
      }
    }
    std::shift_right(recent.begin(), recent.end(), 1);
    recent.front() = {headers_.data(), info_.dlpi_subs, digest};
    return digest;
  }

  const dl_phdr_info& info_;
  std::span<const program_header> headers_;
};

template <class Use>
void for_each_module(Use use) noexcept {
  const auto call = [](dl_phdr_info* info, std::size_t /*size*/, void* callable) {
    (*static_cast<Use*>(callable))(loaded_module(*info));
    return 0;
  };
  dl_iterate_phdr(call, &use);
}

}  // namespace

std::optional<code_name> name_code(address code) noexcept {
  std::optional<code_name> name;
  for_each_module([&](const loaded_module& module) {
    const std::uint64_t offset = code - module.base();
    if (module.holds(offset)) name = {module.headers_digest(), module.build_digest(), module.path_digest(), offset};
  });
  return name;
}

std::optional<address> find_code(const code_name& name) noexcept {
  std::size_t copies = 0;
  std::optional<address> in_any;
  std::optional<address> at_same_path;
  for_each_module([&](const loaded_module& module) {
    if (!module.holds(name.offset) || module.headers_digest() != name.headers || module.build_digest() != name.build) {
      return;
    }
    ++copies;
    in_any = module.base() + name.offset;
    if (module.path_digest() == name.path) at_same_path = in_any;
  });
  return copies == 1 ? in_any : at_same_path;
}

}  // namespace ferry::detail
