// The private format of a message:
//
//   the image | the offsets of its pointers | its code slots | the envelope
//
// The image is a working clone at the sender's address, and the receiver adds the distance to its own. It comes first
// so that it is received in place, aligned. A message that reports the sender's failure has text for an image.
#pragma once

#include <ferry/mpi.hpp>

#include "support/bytes.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace ferry::detail {

/// The most bytes that one MPI count stands for. Tests lower it, so that small messages take the path of huge ones.
inline std::atomic<std::size_t> largest_mpi_count{1024 * mib};

/// What a receiver aligns a message to before it knows better. It is what most layouts ask for.
inline constexpr std::size_t usual_image_alignment = 256;

/// A pointer to a function or a vtable, whose address differs from one process to the next.
struct code_slot {
  std::uint64_t offset;  ///< in the image
  std::uint64_t module;  ///< the identity of the program or shared library
  std::uint64_t offset_in_module;
};

struct envelope {
  static constexpr std::uint64_t ferry_mark = 0x0100'7972'7265'66F3;

  std::uint64_t mark = ferry_mark;
  std::uint64_t type = 0;
  std::array<char, 120> type_name{};  ///< only for messages to people
  std::uint64_t alignment = usual_image_alignment;
  std::uint64_t image_size = 0;  ///< a multiple of 8
  std::uint64_t base = 0;        ///< the image's address in the sender
  std::uint64_t root = 0;        ///< an offset
  std::uint64_t pointers = 0;
  std::uint64_t code_slots = 0;
  std::uint64_t failure = 0;  ///< an `errc`; the image is then its path and its problem, each with a terminator
  std::uint64_t tables_digest = 0;
  std::uint64_t own_digest = 0;

  [[nodiscard]] range tables() const noexcept {
    return {image_size, image_size + pointers * sizeof(std::uint64_t) + code_slots * sizeof(code_slot)};
  }
  [[nodiscard]] std::size_t message_size() const noexcept { return tables().end + sizeof(envelope); }

  /// Fills in the digests, and writes itself at the end of the message.
  void seal(std::byte* message) noexcept;
  /// Whether `seal` made it, and its sizes can be computed with.
  [[nodiscard]] bool is_sound() const noexcept;
};

/// Tells accidents apart. It is no defence against forgery.
std::uint64_t digest_of(std::span<const std::byte> bytes, std::uint64_t seed = 0) noexcept;

std::uint64_t identity_of(const wire_type& type);

}  // namespace ferry::detail
