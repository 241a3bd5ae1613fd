#include "archive/format.hpp"

#include "archive/digest.hpp"
#include "core/schedule.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace ferry::detail {
namespace {

std::uint64_t digest_of_fields(const archive_trailer& trailer) noexcept {
  return digest_of(std::as_bytes(std::span(&trailer, 1)).first(offsetof(archive_trailer, own_digest)));
}

std::uint64_t digest_of_tables(const archive_trailer& trailer, const std::byte* archive) noexcept {
  return digest_of({archive + trailer.table_offsets().begin, trailer.table_offsets().size()});
}

template <class Entry>
std::span<Entry> take_table(std::byte*& next, std::size_t entries) noexcept {
  return {reinterpret_cast<Entry*>(std::exchange(next, next + entries * sizeof(Entry))), entries};
}

}  // namespace

range archive_trailer::table_offsets() const noexcept {
  const std::uint64_t first = image_size + (alignment - archive_alignment);
  const std::uint64_t words = pointer_count + code_slot_count + type_count;
  return {first, first + words * sizeof(std::uint64_t) + code_count * sizeof(code_entry)};
}

archive_tables archive_trailer::tables_in(std::byte* archive) const noexcept {
  std::byte* next = archive + table_offsets().begin;
  return {take_table<std::uint64_t>(next, pointer_count), take_table<std::uint64_t>(next, code_slot_count),
          take_table<code_entry>(next, code_count), take_table<std::uint64_t>(next, type_count)};
}

void archive_trailer::seal(std::byte* archive) noexcept {
  tables_digest = digest_of_tables(*this, archive);
  own_digest = digest_of_fields(*this);
  std::memcpy(archive + table_offsets().end, this, sizeof *this);
}

bool archive_trailer::is_sound() const noexcept {
  return mark == ferry_mark && own_digest == digest_of_fields(*this) && type_name.back() == '\0' &&
         std::has_single_bit(alignment) && alignment >= archive_alignment && image_size % sizeof(address) == 0 &&
         root < image_size &&
         std::max({alignment, image_size, pointer_count, code_slot_count, code_count, type_count}) <= most_bytes;
}

bool archive_trailer::matches_tables(const std::byte* archive) const noexcept {
  return tables_digest == digest_of_tables(*this, archive);
}

}  // namespace ferry::detail
