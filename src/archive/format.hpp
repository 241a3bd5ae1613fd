// An archive is a host structure in one block of bytes, which another process can turn into a clone. It holds:
//
//   the image       a working clone at the writer's address
//   spare room      so that a reader can move the image to a stricter alignment without allocating
//   four tables     the offsets of pointers, the offsets of code slots, code names, and the digests of types
//   the trailer
//
// The image comes first so that it is received in place. An archive that reports the writer's failure has text for an
// image. The format is private, and may change with any release.
#pragma once

#include "archive/code_identity.hpp"
#include "support/bytes.hpp"

#include <array>
#include <cstdint>
#include <span>

namespace ferry::detail {

/// The least that an archive is aligned to, in both processes. It is what most layouts ask for.
inline constexpr std::size_t archive_alignment = 256;

/// A value that code slots hold in the image. The table of these ascends in `in_writer`.
struct code_entry {
  address in_writer;
  code_name name;
  address in_reader = 0;  ///< for the reader to fill in
};

/// Added to the offset of a pointer whose value may lie outside the image, as one with flags does.
inline constexpr std::uint64_t displaced_mark = std::uint64_t{1} << 63U;

struct archive_tables {
  std::span<std::uint64_t> pointers;  ///< see `displaced_mark`
  std::span<std::uint64_t> code_slots;
  std::span<code_entry> code;
  std::span<std::uint64_t> types;  ///< ascending
};

struct archive_trailer {
  static constexpr std::uint64_t ferry_mark = 0x0200'7972'7265'66F3;

  std::uint64_t mark = ferry_mark;
  std::array<char, 120> type_name{};  ///< only for messages to people
  std::uint64_t alignment = archive_alignment;
  std::uint64_t image_size = 0;  ///< a multiple of 8
  std::uint64_t base = 0;        ///< the image's address in the writer
  std::uint64_t root = 0;        ///< an offset
  std::uint64_t pointer_count = 0;
  std::uint64_t code_slot_count = 0;
  std::uint64_t code_count = 0;
  std::uint64_t type_count = 0;
  std::uint64_t failure = 0;  ///< an `errc`; the image is then its path and its problem, each with a terminator
  std::uint64_t tables_digest = 0;
  std::uint64_t own_digest = 0;

  [[nodiscard]] range table_offsets() const noexcept;
  [[nodiscard]] archive_tables tables_in(std::byte* archive) const noexcept;
  [[nodiscard]] std::size_t archive_size() const noexcept { return table_offsets().end + sizeof(archive_trailer); }

  /// Fills in the digests, and writes itself at the end of the archive.
  void seal(std::byte* archive) noexcept;
  /// Whether `seal` made it, and its sizes can be computed with.
  [[nodiscard]] bool is_sound() const noexcept;
  /// Whether the tables are as they were sealed.
  [[nodiscard]] bool matches_tables(const std::byte* archive) const noexcept;
};

}  // namespace ferry::detail
