#include "mpi/incoming.hpp"

#include "mpi/code_identity.hpp"
#include "support/text.hpp"

#include <cstring>
#include <string>
#include <string_view>

namespace ferry::detail {
namespace {

template <class T>
T read_at(const std::byte* where) noexcept {
  T value;
  std::memcpy(&value, where, sizeof value);
  return value;
}

[[noreturn]] void throw_senders_error(const envelope& label, const std::byte* image, int sender) {
  const std::string text(reinterpret_cast<const char*>(image), label.image_size);
  const std::string path = text.substr(0, text.find('\0'));
  const std::string rest = text.substr(std::min(path.size() + 1, text.size()));
  throw error(static_cast<errc>(label.failure), path,
              rest.substr(0, rest.find('\0')) + " (on rank " + std::to_string(sender) + ", which sent nothing)");
}

bool relocate_pointers(const envelope& label, std::byte* image) noexcept {
  const std::byte* table = image + label.tables().begin;
  for (std::size_t index = 0; index != label.pointers; ++index) {
    const auto offset = read_at<std::uint64_t>(table + index * sizeof(std::uint64_t));
    if (offset > label.image_size - sizeof(address)) return false;
    const auto sent = read_at<address>(image + offset);
    if (sent == 0) continue;
    if (sent - label.base > label.image_size) return false;
    const address here = address_of(image) + (sent - label.base);
    std::memcpy(image + offset, &here, sizeof here);
  }
  return true;
}

bool relocate_code(const envelope& label, std::byte* image) {
  if (label.code_slots == 0) return true;
  const loaded_modules modules;
  const std::byte* table = image + label.tables().end - label.code_slots * sizeof(code_slot);
  for (std::size_t index = 0; index != label.code_slots; ++index) {
    const auto slot = read_at<code_slot>(table + index * sizeof(code_slot));
    const std::optional<address> here = modules.find(slot);
    if (!here || slot.offset > label.image_size - sizeof(address)) return false;
    std::memcpy(image + slot.offset, &*here, sizeof(address));
  }
  return true;
}

}  // namespace

void refuse_message(const wire_type& expected, int sender, const std::string& problem) {
  throw error(errc::type_mismatch, tidy_type_name(expected.name), "rank " + std::to_string(sender) + " " + problem);
}

cloned open_message(clone_memory message, std::size_t size, const wire_type& expected, int sender) {
  const std::string damaged = "sent " + size_text(size) +
                              " that are not a whole message of ferry's; give ferry's messages a tag or a communicator "
                              "of their own";
  if (size < sizeof(envelope)) refuse_message(expected, sender, damaged);
  const auto label = read_at<envelope>(message.data() + size - sizeof(envelope));
  if (!label.is_sound() || label.message_size() != size ||
      label.tables_digest != digest_of({message.data() + label.tables().begin, label.tables().size()})) {
    refuse_message(expected, sender, damaged);
  }
  if (label.failure != 0) throw_senders_error(label, message.data(), sender);
  if (label.type != identity_of(expected)) {
    const std::string sent = label.type_name.data();
    refuse_message(expected, sender,
                   sent == tidy_type_name(expected.name)
                       ? "defines or describes this type differently; run the same program on every rank"
                       : "sent a " + sent + " instead; receive that type, or give each type its own tag");
  }

  if (address_of(message.data()) % label.alignment != 0) {
    clone_memory aligned(size, label.alignment);
    std::memcpy(aligned.data(), message.data(), size);
    message = std::move(aligned);
  }
  if (!relocate_pointers(label, message.data())) refuse_message(expected, sender, damaged);
  if (!relocate_code(label, message.data())) {
    refuse_message(expected, sender,
                   "sent functions or classes from a build that this rank has not loaded; run the same program, with "
                   "the same shared libraries, on every rank");
  }
  std::byte* const root = message.data() + label.root;
  return {std::move(message), root};
}

}  // namespace ferry::detail
