// The vectors whose length kernels have changed, as part of a pull.
//
// The rest of the pull sees each at its old length. This allocates their new storage while the host is still untouched,
// and after the commit moves the elements, adds the new ones and re-aims the links into them.
#pragma once

#include <ferry/detail/bridge/resizer.hpp>

#include "mirror/coverage.hpp"
#include "mirror/future_host.hpp"
#include "plan/rooms.hpp"

#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace ferry::detail {

class resized_vectors {
 public:
  /// `next` is the plan of the host as `future` has it. Throws `errc::overflow`, another refusal, or what an allocator
  /// throws.
  resized_vectors(const mirror_call& call, const coverage& what, const plan& next, const future_host& future);
  resized_vectors(const resized_vectors&) = delete;
  resized_vectors& operator=(const resized_vectors&) = delete;
  ~resized_vectors() = default;

  [[nodiscard]] bool changes_a_length() const noexcept;
  /// Whether the part names nothing but these vectors, and links into them.
  [[nodiscard]] bool are_all_of(const coverage& part) const noexcept;
  /// Where the new elements are in the image.
  [[nodiscard]] std::vector<range> appended_offsets() const;
  /// The offsets of those of their slots whose values the host does not get.
  [[nodiscard]] std::span<const range> unlike_host() const noexcept { return unlike_host_; }

  /// Call it once the rest of the host has been written, and the pull recorded. The history then lacks a plan of the
  /// parts that `image_state::resized` lists.
  void commit() noexcept;

 private:
  struct link {
    address slot;
    displacement by;
  };

  /// Frees memory from a vector's allocator, or from the clone that holds the vector.
  struct storage_deleter {
    const resizer* how;
    address slot;
    std::size_t count;
    void operator()(std::byte* storage) const noexcept;
  };

  struct resized {
    room old;
    const resizer* how;
    std::uint64_t offset;  ///< of the room
    address on_device;
    std::size_t size;
    address first;  ///< on the host, from now on
    /// New storage until `commit`, and the old from then on. Null if the vector stays.
    std::unique_ptr<std::byte, storage_deleter> storage = {};
    buffer<std::byte> appended = {};
  };

  void find_changes(const plan& next);
  void allocate(resized& vector, std::size_t room_size) const;
  void download_appended(const plan& next);
  void translate_appended(const resized& vector, const plan& next) const;
  [[nodiscard]] std::optional<address> final_address(address on_device) const;
  void require_pulled_too(address on_device, const plan& next, function_ref<std::string()> path) const;
  [[nodiscard]] address after_moves(address host) const noexcept;
  void find_links(const coverage& what, const plan& next);
  void finish_parts();
  [[nodiscard]] interval_set take_addresses();
  void map_new_elements();

  const mirror_call& call_;
  const future_host& future_;
  std::vector<resized> vectors_;        // in the order of their rooms on the device
  std::vector<const resized*> movers_;  // those whose elements move, in the host's order
  std::vector<link> links_;             // slots that may lead into those
  std::vector<edit> new_links_;         // to appended elements
  std::map<address, address> empty_;    // the starts of vectors that stay empty, on the device and on the host
  mutable std::mutex mutex_;            // for the next two
  mutable std::vector<range> unlike_host_;
  mutable std::optional<interval_set> other_rooms_;  // the offsets of those that a part leaves out
  std::optional<std::vector<range>> parts_;
  std::optional<layout_changes> changes_;
  std::optional<detached_pointers> detached_;  // all that there will be, if it adds any
};

}  // namespace ferry::detail
