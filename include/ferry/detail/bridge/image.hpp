// The untemplated half of ferry::mirror. src/mirror/ implements it.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>
#include <ferry/options.hpp>
#include <ferry/statistics.hpp>
#include <ferry/transfer.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace ferry::detail {

/// Owns the pointers and rules that a walk starts from, as one object with a view of its own.
class roots {
 public:
  template <class Holder>
  roots(const Holder& holder, const view& seen_as)
      : holder_(new Holder(holder)),
        destroy_([](const void* held) { delete static_cast<const Holder*>(held); }),
        view_(&seen_as) {}
  roots(roots&& other) noexcept
      : holder_(std::exchange(other.holder_, nullptr)), destroy_(other.destroy_), view_(other.view_) {}
  roots& operator=(roots&&) = delete;
  ~roots() { destroy_(holder_); }

  [[nodiscard]] address where() const noexcept { return address_of(holder_); }
  [[nodiscard]] const view& seen_as() const noexcept { return *view_; }

 private:
  const void* holder_;
  void (*destroy_)(const void*);
  const view* view_;
};

/// A `__device__` or `__constant__` variable that holds a mirror's root, or that receives its address.
struct root_symbol {
  struct location {
    void* where;
    bool constant;
  };
  /// Header code, because variables are registered with the application's runtime. It throws `errc::bad_symbol`.
  location (*locate)() = nullptr;
  bool receives_pointer = false;
};

struct byte_range {
  address first;
  std::size_t size;
};

/// The bytes of `size` elements at `first`. Throws `errc::bad_count`.
byte_range slice_of(const volatile void* first, count size, std::size_t element_size);

enum class shape_check : bool { promised_unchanged, checked };

/// An index of `ferry::select` that is out of range.
struct bad_index {
  address container;
  byte_range elements;
  std::size_t size;
  count index;
};

struct transfer_scope {
  bool is_whole;
  std::span<const byte_range> parts = {};
  const bad_index* mistake = nullptr;
};

struct transfer_request {
  bool is_pull;
  transfer_scope scope;
  shape_check check;
};

class image;

/// Owns an image. On an empty handle every call but `root` throws `errc::not_mirrored`.
class image_handle {
 public:
  image_handle() noexcept = default;
  /// `value_size` bytes of the first root are kept for `read_value`. `settings.stream` is already resolved.
  image_handle(roots from, std::size_t value_size, options settings, root_symbol symbol = {});
  image_handle(image_handle&& other) noexcept : image_(std::exchange(other.image_, nullptr)) {}
  image_handle& operator=(image_handle other) noexcept {
    std::swap(image_, other.image_);
    return *this;
  }
  ~image_handle();

  /// The device value of the pointer at that offset in the roots' holder.
  [[nodiscard]] void* root(std::size_t offset = 0) const noexcept;
  void read_value(void* into, std::size_t size, std::size_t offset = 0) const;
  /// Says that a kernel has been launched which may write the root, so that `read_value` asks the device.
  void note_root_may_change() const;
  [[nodiscard]] void* translate(const volatile void* host_address) const;
  [[nodiscard]] void* target(const volatile void* slot) const;

  void run(const transfer_request& request);
  transfer start(const transfer_request& request);
  /// Waits for the started transfers that cover the whole structure.
  void wait_for_whole() const;
  void rebuild();

  [[nodiscard]] ferry::device device() const;
  [[nodiscard]] ferry::stream stream() const;
  void set_stream(ferry::stream next);
  /// Orders later work on `later` after the work so far on `earlier`, on the image's device.
  void order(ferry::stream earlier, ferry::stream later) const;

  [[nodiscard]] std::uint64_t generation() const;
  [[nodiscard]] statistics stats() const;
  [[nodiscard]] std::string report() const;
  [[nodiscard]] std::string dot() const;

 private:
  [[nodiscard]] image& held() const;

  image* image_ = nullptr;
};

}  // namespace ferry::detail
