#include "archive/open_archive.hpp"

#include <ferry/error.hpp>

#include "archive/format.hpp"
#include "support/assert.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

namespace ferry::detail {
namespace {

std::optional<archive_trailer> verified_trailer(std::span<const std::byte> archive) noexcept {
  archive_trailer trailer;
  if (archive.size() < sizeof trailer) return std::nullopt;
  std::memcpy(&trailer, archive.last(sizeof trailer).data(), sizeof trailer);
  if (!trailer.is_sound() || trailer.archive_size() != archive.size() || !trailer.matches_tables(archive.data())) {
    return std::nullopt;
  }
  return trailer;
}

error writers_error(const archive_trailer& trailer, const std::byte* image, const std::string& writer) {
  const std::string text(reinterpret_cast<const char*>(image), trailer.image_size);
  const std::string path = text.substr(0, text.find('\0'));
  const std::string rest = text.substr(std::min(path.size() + 1, text.size()));
  return {static_cast<errc>(trailer.failure), path,
          rest.substr(0, rest.find('\0')) + " (on " + writer + ", which sent nothing)"};
}

std::string type_problem(const archive_trailer& trailer, const archive_tables& tables,
                         const type_fingerprint& expected) {
  const std::string sent = trailer.type_name.data();
  if (sent != expected.name().substr(0, trailer.type_name.size() - 1)) {
    return "sent a " + sent + " instead; receive that type, or give each type its own tag";
  }
  return "defines or describes " + expected.type_missing_from(tables.types) +
         " differently; run the same program on every rank";
}

/// Gives each slot the value `translate(its value, whether it is displaced)`. False if a slot is outside the image, or
/// has no translation.
template <class Translate>
bool translate_slots(std::span<const std::uint64_t> offsets, std::span<std::byte> image, const Translate& translate) {
  for (const std::uint64_t entry : offsets) {
    const std::uint64_t offset = entry & ~displaced_mark;
    address value = 0;
    if (offset > image.size() - sizeof value) return false;
    std::memcpy(&value, image.data() + offset, sizeof value);
    if (value == 0) continue;
    const std::optional<address> translated = translate(value, offset != entry);
    if (!translated) return false;
    std::memcpy(image.data() + offset, &*translated, sizeof value);
  }
  return true;
}

bool relocate(const archive_trailer& trailer, const archive_tables& tables, std::span<std::byte> image) {
  const auto move_pointer = [&](address sent, bool is_displaced) -> std::optional<address> {
    if (!is_displaced && sent - trailer.base > image.size()) return std::nullopt;
    return reinterpret_cast<address>(image.data()) + (sent - trailer.base);
  };
  const auto move_code = [&](address sent, bool /*is_displaced*/) -> std::optional<address> {
    const auto entry = std::ranges::lower_bound(tables.code, sent, {}, &code_entry::in_writer);
    if (entry == tables.code.end() || entry->in_writer != sent) return std::nullopt;
    return entry->in_reader;
  };
  return translate_slots(tables.pointers, image, move_pointer) && translate_slots(tables.code_slots, image, move_code);
}

}  // namespace

cloned open_archive(clone_memory archive, std::size_t size, const type_fingerprint& expected,
                    const std::string& writer) {
  const auto first = reinterpret_cast<address>(archive.data());
  FERRY_ASSERT(first % archive_alignment == 0);
  const auto refusal = [&](const std::string& problem) {
    return error(errc::type_mismatch, expected.name(), writer + " " + problem);
  };
  const auto damage = [&] {
    return refusal(
        "sent " + size_text(size) +
        " that are not a whole message of ferry's; give ferry's messages a tag or a communicator of their own");
  };

  const std::optional<archive_trailer> trailer = verified_trailer({archive.data(), size});
  if (!trailer) throw damage();
  if (trailer->failure != 0) throw writers_error(*trailer, archive.data(), writer);
  const archive_tables tables = trailer->tables_in(archive.data());
  if (!std::ranges::equal(tables.types, expected.digests())) throw refusal(type_problem(*trailer, tables, expected));
  for (code_entry& entry : tables.code) {
    const std::optional<address> found = find_code(entry.name);
    if (!found) {
      throw refusal(
          "sent functions or classes from a build that this rank has not loaded; run the same program, with the same "
          "shared libraries, on every rank");
    }
    entry.in_reader = *found;
  }

  const std::span image(bytes_at(align_up(first, trailer->alignment)), trailer->image_size);
  if (image.data() != archive.data()) std::memmove(image.data(), archive.data(), image.size());
  if (!relocate(*trailer, tables, image)) throw damage();
  return {std::move(archive), image.data() + trailer->root};
}

}  // namespace ferry::detail
