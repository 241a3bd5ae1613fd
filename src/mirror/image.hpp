// The state behind a mirror. Its calls are in image.cpp, whole.cpp and part.cpp.
#pragma once

#include <ferry/detail/bridge/image.hpp>

#include "core/address_map.hpp"
#include "device/device_context.hpp"
#include "mirror/history_check.hpp"
#include "mirror/pull_transaction.hpp"
#include "mirror/snapshot.hpp"
#include "mirror/transfer_history.hpp"
#include "plan/plan.hpp"
#include "support/machine.hpp"
#include "transfer/engine.hpp"
#include "walk/walk.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace ferry::detail {

/// All that `rebuild` replaces.
struct image_state {
  explicit image_state(layout arranged) : held(std::move(arranged)), placed{held, 0} {}

  layout held;
  device_memory memory;
  address_map placed;
  std::optional<transfer_history> record;
  /// The routes of the transfer history's current plan.
  std::optional<route> up;
  download_routes down;
  /// A pull failed after it had written, so the transfer history may not match the host.
  bool unsettled = false;
  /// The root as the device had it at the last transfer.
  std::vector<std::byte> root_value;

  void replace_plan(shared_plan whole) noexcept {
    if (whole != record->current()) up.reset(), down = {};
    record->replace_plan(std::move(whole));
    unsettled = false;
  }
};

/// What a transfer covers: the whole structure, or a part and the frames that overlap it.
struct coverage {
  std::vector<frame> frames;
  range window = everything;
  std::vector<block> own_blocks;

  [[nodiscard]] bool is_whole() const noexcept { return window == everything; }
};

class image {
 public:
  image(roots from, std::size_t value_size, options settings, root_symbol symbol);

  void rebuild();
  void push(shape_check check);
  void pull(shape_check check);
  void push(range part, shape_check check);
  void pull(range part, shape_check check);

  [[nodiscard]] address root(std::size_t offset) const noexcept;
  void read_value(void* into, std::size_t size, std::size_t offset);
  [[nodiscard]] address translate(address host) const;
  [[nodiscard]] address target(address slot) const;
  [[nodiscard]] statistics stats() const noexcept;
  [[nodiscard]] const object_graph& walked() const noexcept { return state_->record->current()->walked(); }

  [[nodiscard]] device_context& to() const noexcept { return context_; }
  [[nodiscard]] stream on() const noexcept { return options_.stream; }
  void set_stream(stream next);

 private:
  /// One call's view of the host.
  class operation;

  struct walk_manner {
    bool tolerant = false;
    const edge_check* judge = nullptr;
    const level_hook* before_level = nullptr;
  };

  [[nodiscard]] image_link link(const image_state& of) noexcept { return {context_, on(), of.memory.data(), traffic_}; }
  [[nodiscard]] coverage whole() const;
  [[nodiscard]] coverage cover_part(const operation& call, range part, direction way) const;
  /// A walk probes what it follows a pointer to, which a part's own bytes are not.
  void probe(const operation& call, const segment& own, direction way) const;

  std::unique_ptr<image_state> plan_and_allocate(operation& call);
  void anchor_root(image_state& fresh, const object_graph& walked) const;
  void send_first(image_state& fresh);

  /// Walks the host within the image's bounds.
  shared_plan replan(operation& call, const coverage& what, const walk_manner& manner) const;
  /// Where a part reaches bytes that the rest of the structure sees as other objects, their pointers must be
  /// translated too, though not followed. Each coverage is one such range.
  [[nodiscard]] std::vector<coverage> other_views(const plan& part) const;
  /// If the part leads somewhere new, that may be memory that the host freed and was given again for another type. Only
  /// a walk of the whole can tell which of the old views are left.
  void drop_stale_views(operation& call, const plan& part, std::vector<coverage>& views) const;
  /// Records the objects that came back with a part that then no longer led to them. Others may still do so.
  void note_unlinked(operation& call, const plan& sent, const plan& received);
  [[nodiscard]] bool still_holds(operation& call, const plan& recorded) const;

  void send(image_state& to, const plan& what, const route& way);
  /// Returns the plan of the host as the pull leaves it. With `enforce`, what a kernel newly reaches is first checked
  /// for changes by the host, as `sent` was.
  shared_plan receive(operation& call, const coverage& what, shared_plan sent, download_routes& way, bool enforce);
  static void remember_root(image_state& of, const plan& moved, flow flows);

  /// The edges of the elements that hold only some of a part, whose counts the part may hold. The bytes in
  /// `from_device` are taken as the device has them, pointers aside.
  std::vector<edge> edges_beside(operation& call, const coverage& part, range from_device = {});
  /// The edges of one element, with the same meaning of `from_device`. A recorded slot that the element lacks is there
  /// as `edge::absent_at`.
  std::vector<edge> edges_of(operation& call, const frame& element, range from_device, image_reader& reader) const;
  /// Throws if the element's own bytes, and so no partial transfer, changed a slot that the edge check let pass.
  void settle_doubts(operation& call, const history_check& judge, const plan& found);
  void note_pushed_counts(operation& call, const coverage& part);
  void note_recounts(std::span<const edge> before, std::span<const edge> after);
  void note_part(const plan& moved, flow flows);

  roots roots_;
  std::size_t value_size_;
  options options_;
  device_context& context_;
  root_symbol symbol_;
  root_symbol::location symbol_at_{};
  traffic traffic_;
  std::size_t allocations_ = 0;
  std::unique_ptr<image_state> state_;
};

class image::operation {
 public:
  /// Throws unless a transfer can be made now.
  explicit operation(const image& of) : of_(of) {
    of.context_.require_ready(of.on());
    if (of.options_.check_pointers) mappings_.emplace();
  }

  operation(const operation&) = delete;
  operation& operator=(const operation&) = delete;

  /// For walks that start inside the image, whose seeds the transfer history names.
  [[nodiscard]] path_context names() const noexcept { return {of_.options_.context, &seed_path_}; }

  [[nodiscard]] bool probes() const noexcept { return mappings_.has_value(); }
  [[nodiscard]] bool can_touch(range bytes, bool for_writing) const noexcept {
    return !mappings_ || mappings_->accessible_from(bytes.begin, for_writing) >= bytes.size();
  }

  [[nodiscard]] walk_settings settings(const layout* bounds) const {
    return {of_.context_.device(), of_.options_.context, bounds, mappings_ ? &*mappings_ : nullptr};
  }

 private:
  struct seed_namer {
    const image& of;
    std::string operator()(address inside) const {
      return of.state_->record->path_of_element(inside, of.options_.context);
    }
  };

  const image& of_;
  std::optional<memory_map> mappings_;
  seed_namer namer_{of_};
  function_ref<std::string(address)> seed_path_{namer_};
};

}  // namespace ferry::detail
