// The state behind a mirror. Its calls are in image.cpp, calls.cpp, push.cpp and pull.cpp.
#pragma once

#include <ferry/detail/bridge/image.hpp>

#include "device/device_context.hpp"
#include "device/thread_handover.hpp"
#include "mirror/coverage.hpp"
#include "mirror/image_state.hpp"
#include "mirror/mirror_call.hpp"
#include "mirror/summary.hpp"
#include "mirror/transfer_queue.hpp"
#include "transfer/engine.hpp"

#include <atomic>
#include <memory>

namespace ferry::detail {

class image {
 public:
  image(roots from, std::size_t value_size, options settings, root_symbol symbol);
  image(const image&) = delete;
  image& operator=(const image&) = delete;
  ~image();

  void rebuild();
  void run(const transfer_request& request);
  transfer start(const transfer_request& request);
  [[nodiscard]] const transfer_queue& started() const noexcept { return queue_; }

  [[nodiscard]] address root(std::size_t offset) const noexcept { return root_in(*state_, offset); }
  void read_value(void* into, std::size_t size, std::size_t offset);
  void note_root_may_change() noexcept { root_may_differ_ = true; }
  [[nodiscard]] address translate(address host) const;
  [[nodiscard]] address target(address slot) const;
  [[nodiscard]] statistics stats() const noexcept;
  [[nodiscard]] summary totals() const;
  [[nodiscard]] std::uint64_t generation() const noexcept { return generation_; }

  [[nodiscard]] device_context& to() const noexcept { return context_; }
  [[nodiscard]] stream users_stream() const noexcept { return options_.stream; }
  void set_stream(stream next);
  /// Call it first whenever the user's thread turns to the image.
  void follow_thread() noexcept { last_thread_.follow(context_, users_stream()); }

 private:
  struct section_allocator {
    image& of;
    /// Gives none if the device has no room.
    device_memory operator()(std::size_t size, std::size_t alignment) const;
  };

  struct prepared_request {
    bool is_pull;
    shape_check check;
    std::optional<std::vector<range>> parts;
    std::optional<bad_index> mistake;
  };

  /// What a pull has written to the host.
  struct pulled {
    shared_plan next;
    // With a tracker, the offsets of the elements that kernels appended, and of those slots that the host did not get.
    std::vector<range> appended = {};
    std::vector<range> unlike_host = {};
    bool may_have_recounted = false;  ///< some rule may read a vector that it has resized
  };

  struct running_totals {
    traffic moved;
    std::size_t allocations = 0;
  };

  static prepared_request prepare(const transfer_request& request);
  void serve(const prepared_request& request);
  [[noreturn]] void refuse(const bad_index& mistake);
  void push(shape_check check);
  void pull(shape_check check);
  void push(std::span<const range> parts, shape_check check);
  void pull(std::span<const range> parts, shape_check check);

  [[nodiscard]] stream on() const noexcept { return stream_; }
  /// Throws unless a transfer can be made now.
  [[nodiscard]] mirror_call begin_call();
  /// The same for a call that sends everything, and so can do with a history that lacks a pull's resized vectors.
  [[nodiscard]] mirror_call begin_whole_push();
  [[nodiscard]] device_image link(const image_state& of) noexcept {
    return {context_, on(), of.memory.data(), totals_.moved, of.added.all()};
  }
  [[nodiscard]] frame root_holder() const noexcept;
  /// That of the pointer at that offset in the roots' holder. There is none if it travels as bits.
  [[nodiscard]] std::optional<edge> root_edge(const object_graph& walked, std::size_t offset = 0) const noexcept;

  [[nodiscard]] address root_in(const image_state& state, std::size_t offset) const noexcept;

  std::unique_ptr<image_state> plan_and_allocate();
  void anchor_root(image_state& fresh, const object_graph& walked) const;
  void send_first(image_state& fresh);

  /// Returns the elements that the counts in `covered` add. If there are any, it has pushed nothing.
  /// The caller then adds them to `covered`, and passes them as `counted` so that they are not taken for spare.
  std::vector<range> push_together(const mirror_call& call, const coverage& covered, shape_check check,
                                   std::span<const range> counted = {});
  [[nodiscard]] route route_for(std::span<const shared_plan> plans) const;
  void send(std::span<const shared_plan> plans, const route& way);
  /// Brings all that depends on the image up to date with an upload of those plans.
  void finish_sending(image_state& to, std::span<const shared_plan> plans);
  void send_word_updates();
  void clear_symbol();
  void copy_to_symbol(const image_state& of, range offsets);
  static void note_unlisted(image_state& state, std::span<const shared_plan> sent, const mapping_probe& mappings,
                            const path_context& names);
  void pull(const mirror_call& call, const coverage& what, shape_check check);
  pulled write_host(const mirror_call& call, const coverage& what, shape_check check);
  void update_records(const mirror_call& call, pulled& done);
  void record_resized(pulled& done);
  void pull_again(std::vector<range> parts);
  void remember_root(image_state& of, const plan& moved, flow flows) const noexcept;

  roots roots_;
  std::size_t value_size_;
  options options_;
  device_context& context_;
  root_symbol symbol_;
  root_symbol::location symbol_at_{};
  stream stream_ = options_.stream;  // of the running call; a started transfer has its own
  running_totals totals_;
  running_totals settled_totals_;  // as of the last started transfer that has ended
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<bool> root_may_differ_{false};  // on the device, from the state's `root_value`
  thread_handover last_thread_;
  section_allocator allocator_{*this};
  std::unique_ptr<image_state> state_;
  transfer_queue queue_;  // last, so that its transfers end first
};

}  // namespace ferry::detail
