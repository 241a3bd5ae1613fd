#include "transfer/copy_on_device.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

/// Lists pieces in pinned buffers, each of which begins with the zeros that they may copy.
class piece_list {
 public:
  piece_list(const device_image& image, std::size_t buffer_size)
      : image_(image), buffer_size_(buffer_size), piece_size_(std::min(packer::piece_size, buffer_size / 32 * 16)) {}

  void add(const device_copy& copy) {
    for (std::size_t done = 0; done < copy.size; done += piece_size_) {
      if (!buffer_) {
        buffer_ = image_.to.staging().acquire(buffer_size_, image_.on, staging_pool::need::essential);
        std::memset(buffer_.data(), 0, piece_size_);
        list_ = {reinterpret_cast<piece*>(buffer_.data() + piece_size_), (buffer_size_ - piece_size_) / sizeof(piece)};
      }
      list_[listed_++] = {bytes_at(copy.to + done), copy.from != 0 ? bytes_at(copy.from + done) : buffer_.data(),
                          std::min(piece_size_, copy.size - done)};
      if (listed_ == list_.size()) flush();
    }
  }

  void flush() {
    if (listed_ == 0) return;
    backend& device = image_.to.device();
    try {
      device.copy_pieces(image_.on, list_.first(std::exchange(listed_, 0)));
      buffer_.note_copy(image_.on);
    } catch (...) {
      device.wait_ignoring_errors(image_.on);  // no copy may outlive the buffer
      throw;
    }
    buffer_ = {};
  }

 private:
  const device_image& image_;
  std::size_t buffer_size_;
  std::size_t piece_size_;
  staging_pool::lease buffer_;
  std::span<piece> list_;
  std::size_t listed_ = 0;
};

}  // namespace

void copy_on_device(const device_image& image, std::span<const device_copy> copies) {
  constexpr std::size_t worth_a_call = 32 * kib;
  const staging_sizes sizes = staging_sizes::current();
  piece_list pieces(image, copies.size() * sizeof(piece) < sizes.small ? sizes.small : sizes.medium);
  for (const bool zeros : {true, false}) {
    for (const device_copy& next : copies) {
      if ((next.from == 0) != zeros || next.size == 0) continue;
      if (next.size < worth_a_call && copies.size() > 2) {
        pieces.add(next);
      } else if (zeros) {
        image.to.device().fill_zero(image.on, bytes_at(next.to), next.size);
      } else {
        image.to.device().copy(image.on, bytes_at(next.to), bytes_at(next.from), next.size);
      }
    }
    pieces.flush();
  }
}

}  // namespace ferry::detail
