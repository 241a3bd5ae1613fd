// The calls that the public headers make.
#include <ferry/detail/bridge/image.hpp>

#include "mirror/image.hpp"
#include "mirror/report.hpp"
#include "support/text.hpp"

#include <string>

namespace ferry::detail {

byte_range slice_of(const volatile void* first, count size, std::size_t element_size) {
  if (size.negative || size.bits > most_bytes / element_size) {
    throw error(errc::bad_count, {},
                "the part's count is " + count_text(size) + "; it must not be negative, nor exceed the array");
  }
  return {address_of(first), size.bits * element_size};
}

image_handle::image_handle(roots from, std::size_t value_size, options settings, root_symbol symbol)
    : image_(new image(std::move(from), value_size, std::move(settings), symbol)) {}

image_handle::~image_handle() {
  if (image_ != nullptr) image_->follow_thread();
  delete image_;
}

image& image_handle::held() const {
  if (image_ != nullptr) {
    image_->follow_thread();
    image_->started().throw_left_error();
    return *image_;
  }
  throw error(errc::not_mirrored, {}, "the mirror is empty, being default-constructed or moved from; assign one to it");
}

void* image_handle::root(std::size_t offset) const noexcept {
  if (image_ == nullptr) return nullptr;
  image_->follow_thread();
  return bytes_at(image_->root(offset));
}

void image_handle::read_value(void* into, std::size_t size, std::size_t offset) const {
  held().read_value(into, size, offset);
}

void image_handle::note_root_may_change() const { image_->note_root_may_change(); }

void* image_handle::translate(const volatile void* host_address) const {
  return bytes_at(held().translate(address_of(host_address)));
}

void* image_handle::target(const volatile void* slot) const { return bytes_at(held().target(address_of(slot))); }

void image_handle::run(const transfer_request& request) { held().run(request); }
transfer image_handle::start(const transfer_request& request) { return held().start(request); }
void image_handle::wait_for_whole() const { held().started().wait_for_whole(); }
void image_handle::rebuild() { held().rebuild(); }

device image_handle::device() const { return held().to().device().where(); }
stream image_handle::stream() const { return held().users_stream(); }
void image_handle::set_stream(ferry::stream next) { held().set_stream(next); }
void image_handle::order(ferry::stream earlier, ferry::stream later) const { held().to().order(earlier, later); }

std::uint64_t image_handle::generation() const { return held().generation(); }
statistics image_handle::stats() const { return held().stats(); }
std::string image_handle::report() const { return report_text(held().totals(), stats(), device()); }
std::string image_handle::dot() const { return dot_text(held().totals()); }

}  // namespace ferry::detail
