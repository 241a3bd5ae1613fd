#include "mpi/wire.hpp"

#include "core/schedule.hpp"
#include "support/text.hpp"

#include <bit>
#include <cstring>
#include <string>

namespace ferry::detail {
namespace {

std::uint64_t digest_of_fields(const envelope& label) noexcept {
  return digest_of(std::as_bytes(std::span(&label, 1)).first(offsetof(envelope, own_digest)));
}

}  // namespace

std::uint64_t digest_of(std::span<const std::byte> bytes, std::uint64_t seed) noexcept {
  std::uint64_t state = seed + bytes.size();
  const auto absorb = [&](std::uint64_t next) { state = std::rotl((state ^ next) * 0x9E3779B97F4A7C15U, 29) + 1; };
  for (std::uint64_t next = 0; bytes.size() >= sizeof next; bytes = bytes.subspan(sizeof next)) {
    std::memcpy(&next, bytes.data(), sizeof next);
    absorb(next);
  }
  for (const std::byte next : bytes) absorb(std::to_integer<std::uint64_t>(next));
  return state;
}

std::uint64_t identity_of(const wire_type& type) {
  std::string text = tidy_type_name(type.name) + " " + std::to_string(type.size) + " " + std::to_string(type.alignment);
  for (const char* member : type.members) text.append(" ").append(member);
  return digest_of(std::as_bytes(std::span(text)));
}

void envelope::seal(std::byte* message) noexcept {
  tables_digest = digest_of({message + tables().begin, tables().size()});
  own_digest = digest_of_fields(*this);
  std::memcpy(message + tables().end, this, sizeof *this);
}

bool envelope::is_sound() const noexcept {
  return mark == ferry_mark && own_digest == digest_of_fields(*this) && type_name.back() == '\0' &&
         std::has_single_bit(alignment) && alignment <= most_bytes && image_size <= most_bytes &&
         image_size % sizeof(address) == 0 && root < image_size && pointers <= image_size && code_slots <= image_size;
}

}  // namespace ferry::detail
