#include "device/device_context.hpp"

#include <ferry/detail/bridge/resizer.hpp>

#include <ferry/error.hpp>
#include <ferry/resources.hpp>

#include "device/borrowed_stream.hpp"
#include "support/assert.hpp"
#include "support/page_cache.hpp"
#include "support/text.hpp"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <list>
#include <new>
#include <optional>

namespace ferry::detail {
namespace {

template <class T>
std::optional<T> pop(std::mutex& mutex, std::vector<T>& idle) {
  const std::lock_guard lock(mutex);
  if (idle.empty()) return std::nullopt;
  const T last = idle.back();
  idle.pop_back();
  return last;
}

std::uint64_t identity_at(const void* block) { return classify_if_driver_loaded(address_of(block)).identity; }

/// The GPUs' contexts. They are never destroyed, because a global mirror may outlive every other static object. One
/// whose device was reset stays for the mirrors that refer to it.
struct gpu_registry {
  struct entry {
    explicit entry(device which) : cuda_context(own_context_id(which)), context(make_cuda_backend(which)) {}

    std::uint64_t cuda_context;
    device_context context;
  };

  std::mutex mutex;
  std::list<entry> entries;  // the newest first

  static gpu_registry& instance() {
    static auto* const only = new gpu_registry;
    return *only;
  }
};

device_context& host_context() {
  static auto* const only = new device_context(make_host_backend());
  return *only;
}

/// The host device goes on working in a child. The parent's GPUs do not, so the child forgets them, and a fork never
/// waits for a thread that is inside CUDA.
[[maybe_unused]] const int devices_fork_handler = pthread_atfork(
    [] {
      gpu_registry::instance();  // which no other thread may be making at the fork
      host_context().before_fork();
    },
    [] { host_context().after_fork(fork_side::parent); },
    [] {
      host_context().after_fork(fork_side::child);
      std::construct_at(&gpu_registry::instance());
    });

}  // namespace

device_context::device_context(std::unique_ptr<backend> device)
    : device_(std::move(device)), staging_(*device_), code_(*device_) {}

device_context::~device_context() {
  for (event mark : idle_events_) device_->destroy_event(mark);
}

template <class Predicate>
std::vector<device_context::deferred_release> device_context::take_deferred(const Predicate& wanted) {
  const std::lock_guard lock(mutex_);
  const auto taken = std::ranges::partition(deferred_, [&](const deferred_release& r) { return !wanted(r); });
  std::vector<deferred_release> result(taken.begin(), taken.end());
  deferred_.erase(taken.begin(), taken.end());
  any_deferred_ = !deferred_.empty();
  return result;
}

void device_context::require_alive() const {
  if (device_->alive()) return;
  throw error(
      errc::cuda, {},
      "the GPU was reset, or its CUDA context destroyed, and this mirror's image went with it; make a new mirror");
}

void device_context::require_ready(stream on) {
  require_alive();
  if (device_->capturing(on)) {
    throw error(errc::capturing, {},
                "the stream is being captured, and a graph cannot hold a transfer; push before the capture or between "
                "replays, and pull after them");
  }
  if (!any_deferred_) return;
  // Any other stream may have been destroyed, and cannot be asked whether its capture has ended.
  const bool is_legacy_usable = !device_->capturing(legacy_stream());
  const auto is_due = [&](const deferred_release& r) {
    return r.on == on || (r.on == legacy_stream() && is_legacy_usable);
  };
  for (const deferred_release& r : take_deferred(is_due)) free_now(r.on, r.memory);
}

/// The legacy stream is never destroyed, so a program that uses no other is spared the thread.
void device_context::prepare_for_pools(stream on) {
  if (on == legacy_stream() || device_->where().is_host()) return;
  std::call_once(prepared_, [&] {
    if (device_->alive()) device_->with_device([] { start_callback_thread(); });
  });
}

allocation device_context::allocate(stream on, memory_ref owner, std::size_t size, std::size_t alignment) {
  FERRY_ASSERT(std::has_single_bit(alignment));
  prepare_for_pools(on);
  void* block = nullptr;
  try {
    if (owner) {
      device_->with_device([&] { block = owner.allocate(on, size, alignment); });
    } else {
      block = device_->allocate(on, size, alignment);
    }
  } catch (const std::bad_alloc&) {
    block = nullptr;
  }
  const memory_info found = owner ? classify_if_driver_loaded(address_of(block)) : memory_info{};
  const allocation memory{static_cast<std::byte*>(block), size, alignment, owner, found.identity};
  if (found.kind == memory_kind::device && device_->runs_host_code()) {
    free_now(on, memory);
    throw error(errc::bad_pointer, {},
                "options.memory returned a GPU's memory, which the CPU cannot reach; with ferry::host, leave that "
                "option out or give it a pool of host memory");
  }
  if (reinterpret_cast<address>(block) % alignment != 0) {
    free_now(on, memory);
    throw error(errc::bad_alignment, {},
                "options.memory returned " + address_text(reinterpret_cast<address>(block)) +
                    " when asked for an alignment of " + std::to_string(alignment) + "; make it honour that argument");
  }
  try {
    const std::lock_guard lock(mutex_);
    if (block != nullptr && device_->runs_host_code()) allocated_.emplace(reinterpret_cast<address>(block), size);
  } catch (const std::bad_alloc&) {
    free_now(on, memory);
    return {};
  }
  return memory;
}

bool device_context::has_allocated(address where) {
  const std::lock_guard lock(mutex_);
  const auto after = allocated_.upper_bound(where);
  return after != allocated_.begin() && where - std::prev(after)->first < std::prev(after)->second;
}

bool is_in_host_image(const void* object) { return open_device(host).has_allocated(reinterpret_cast<address>(object)); }

void device_context::release(stream on, const allocation& memory) noexcept {
  if (device_->runs_host_code()) {
    const std::lock_guard lock(mutex_);
    allocated_.erase(reinterpret_cast<address>(memory.data));
  }
  try {
    const bool alive = device_->alive();
    if (alive && device_->capturing(on)) {
      const std::lock_guard lock(mutex_);
      // The legacy stream waits for every thread's own default stream.
      deferred_.push_back({is_default_stream(on) ? legacy_stream() : on, memory});
      any_deferred_ = true;
      return;
    }
    if (alive) device_->join_callers_stream(on);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): after a fault, or after main, nothing is captured
  }
  free_now(on, memory);
}

void device_context::free_now(stream on, const allocation& memory) noexcept {
  const auto give_back = [&](stream after) {
    memory.owner.deallocate(after, memory.data, memory.size, memory.alignment);
  };
  try {
    prepare_for_pools(on);
    if (!memory.owner) {
      device_->deallocate(on, memory.data, memory.size, memory.alignment);
    } else if (device_->alive()) {
      device_->with_device([&] { give_back(on); });
    } else if (const std::uint64_t there = identity_at(memory.data); there == 0 || there == memory.identity) {
      // A reset destroys the stream, and CUDA then hands out the same addresses again. The owner must not free
      // another's.
      give_back(legacy_stream());
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): a destructor has no way to report it
  }
}

void device_context::note_symbol_owner(const void* variable, const void* owner) {
  const std::lock_guard lock(mutex_);
  owner != nullptr ? void(symbol_owners_[variable] = owner) : void(symbol_owners_.erase(variable));
}

bool device_context::disown_symbol(const void* variable, const void* owner) noexcept {
  const std::lock_guard lock(mutex_);
  const auto found = symbol_owners_.find(variable);
  if (found == symbol_owners_.end() || found->second != owner) return false;
  symbol_owners_.erase(found);
  return true;
}

void device_context::order(stream earlier, stream later) {
  require_alive();
  if (earlier == later) return device_->join_callers_stream(earlier);
  const std::optional<event> idle = pop(mutex_, idle_events_);
  event mark = idle ? *idle : device_->create_event();
  try {
    device_->record(earlier, mark);
    device_->order_after(later, mark);
    const std::lock_guard lock(mutex_);
    idle_events_.push_back(mark);
  } catch (...) {
    device_->destroy_event(mark);
    throw;
  }
}

stream device_context::borrow_stream() {
  if (const std::optional<stream> idle = pop(mutex_, idle_streams_)) return *idle;
  {
    const std::lock_guard lock(mutex_);
    idle_streams_.reserve(idle_streams_.capacity() + 1);  // so that giving it back allocates nothing
  }
  return device_->create_stream();
}

/// Streams are reused in turn, so that one which is stuck behind a long kernel is the last to be lent again.
void device_context::return_stream(stream borrowed) noexcept {
  const std::lock_guard lock(mutex_);
  idle_streams_.insert(idle_streams_.begin(), borrowed);
}

void device_context::release_caches() {
  const auto free_deferred = [&](stream on) {
    for (const deferred_release& r : take_deferred([](const auto&) { return true; })) free_now(on, r.memory);
  };
  if (device_->alive()) {
    if (any_deferred_) {
      device_->trim();
      free_deferred(borrowed_stream(*this).get());  // the streams that they were deferred on may be gone
    }
    device_->trim();
  } else {
    free_deferred(legacy_stream());
  }
  staging_.release_idle();
}

void device_context::before_fork() noexcept {
  mutex_.lock();
  staging_.before_fork();
}

void device_context::after_fork(fork_side side) noexcept {
  staging_.after_fork(side);
  mutex_.unlock();
}

device_context& open_device(device which) {
  if (device_context* substitute = device_override) return *substitute;
  if (which.is_host()) return host_context();
  if (which == device{}) which = current_gpu();
  gpu_registry& all = gpu_registry::instance();
  const std::uint64_t cuda_context = own_context_id(which);
  const std::lock_guard lock(all.mutex);
  const auto found = std::ranges::find_if(all.entries, [&](const gpu_registry::entry& one) {
    return one.cuda_context == cuda_context && one.context.device().where() == which;
  });
  if (found != all.entries.end() && found->context.device().alive()) return found->context;
  for (gpu_registry::entry& one : all.entries) {
    if (!one.context.device().alive()) one.context.staging().release_idle();
  }
  return all.entries.emplace_front(which).context;
}

}  // namespace ferry::detail

void ferry::release_caches() {
  detail::empty_page_cache();
  if (detail::device_context* substitute = detail::device_override) substitute->release_caches();
  detail::host_context().release_caches();
  detail::gpu_registry& all = detail::gpu_registry::instance();
  const std::lock_guard lock(all.mutex);
  for (detail::gpu_registry::entry& one : all.entries) one.context.release_caches();
}
