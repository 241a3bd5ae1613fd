// The state behind a mirror. Its calls are in image.cpp, push.cpp and pull.cpp.
#pragma once

#include <ferry/detail/bridge/image.hpp>

#include "device/device_context.hpp"
#include "mirror/coverage.hpp"
#include "mirror/image_state.hpp"
#include "mirror/mirror_call.hpp"
#include "mirror/summary.hpp"
#include "transfer/engine.hpp"

#include <atomic>
#include <memory>

namespace ferry::detail {

class image {
 public:
  image(roots from, std::size_t value_size, options settings, root_symbol symbol);

  void rebuild();
  void push(shape_check check);
  void pull(shape_check check);
  void push(range part, shape_check check);
  void pull(range part, shape_check check);

  [[nodiscard]] address root(std::size_t offset) const noexcept { return root_in(*state_, offset); }
  void read_value(void* into, std::size_t size, std::size_t offset);
  [[nodiscard]] address translate(address host) const;
  [[nodiscard]] address target(address slot) const;
  [[nodiscard]] statistics stats() const noexcept;
  [[nodiscard]] summary totals() const;
  [[nodiscard]] std::uint64_t generation() const noexcept { return generation_; }

  [[nodiscard]] device_context& to() const noexcept { return context_; }
  [[nodiscard]] stream on() const noexcept { return options_.stream; }
  void set_stream(stream next);

 private:
  struct section_allocator {
    image& of;
    /// Gives none if the device has no room.
    device_memory operator()(std::size_t size, std::size_t alignment) const;
  };

  /// Throws unless a transfer can be made now.
  [[nodiscard]] mirror_call begin_call();
  [[nodiscard]] image_link link(const image_state& of) noexcept {
    return {context_, on(), of.memory.data(), traffic_, of.added.all()};
  }
  [[nodiscard]] frame root_holder() const noexcept;
  /// That of the pointer at that offset in the roots' holder. There is none if it travels as bits.
  [[nodiscard]] std::optional<edge> root_edge(const object_graph& walked, std::size_t offset = 0) const noexcept;

  [[nodiscard]] address root_in(const image_state& state, std::size_t offset) const noexcept;

  std::unique_ptr<image_state> plan_and_allocate();
  void anchor_root(image_state& fresh, const object_graph& walked) const;
  void send_first(image_state& fresh);

  void send(image_state& to, const plan& what, const route& way);
  void send_word_updates();
  void copy_to_symbol(const image_state& of, range offsets);
  static void note_unlisted(image_state& state, const shared_plan& sent, const mapping_probe& mappings,
                            const path_context& names);
  void pull(const mirror_call& call, const coverage& what, shape_check check);
  void remember_root(image_state& of, const plan& moved, flow flows) const noexcept;

  roots roots_;
  std::size_t value_size_;
  options options_;
  device_context& context_;
  root_symbol symbol_;
  root_symbol::location symbol_at_{};
  traffic traffic_;
  std::size_t allocations_ = 0;
  std::atomic<std::uint64_t> generation_{0};
  section_allocator allocator_{*this};
  std::unique_ptr<image_state> state_;
};

}  // namespace ferry::detail
