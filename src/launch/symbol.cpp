// A symbol's bytes travel as an image's do, and so with the same promises about streams and captures.
#include <ferry/detail/bridge/symbol_access.hpp>

#include "support/text.hpp"
#include "transfer/engine.hpp"

#include <string>

namespace ferry::detail {
namespace {

device_context& ready_device(stream on) {
  device_context& current = open_device({});
  current.require_ready(on);
  return current;
}

}  // namespace

void write_symbol(void* on_device, const void* from, std::size_t size, stream on) {
  device_context& to = ready_device(on);
  to.note_symbol_owner(on_device, nullptr);
  traffic tally;
  if (size != 0) upload({to, on, static_cast<std::byte*>(on_device), tally}, from, {0, size});
}

void read_symbol(void* on_device, void* into, std::size_t size, stream on) {
  device_context& from = ready_device(on);
  traffic tally;
  if (size == 0) return from.device().wait(on);
  download({from, on, static_cast<std::byte*>(on_device), tally}, {0, size}, into);
}

void require_slice(std::string_view symbol, std::size_t length, count offset, std::size_t size, bool whole) {
  const bool fits = !offset.negative && offset.bits <= length && size <= length - offset.bits;
  if (whole ? size == length : fits) return;
  const std::string given = "ferry::symbol<" + tidy_type_name(symbol) + "> has " + std::to_string(length) +
                            " elements, but was given " + std::to_string(size);
  throw error(errc::bad_count, {},
              whole ? given + "; resize the container, or give an offset to move some of its elements"
                    : given + " from offset " + count_text(offset) + "; keep them inside the array");
}

}  // namespace ferry::detail
