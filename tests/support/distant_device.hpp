#pragma once

#include "device/device_context.hpp"
#include "device/host/host_backend.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

namespace test {

/// Until the end of the scope, every device is one whose addresses the CPU cannot read and which cannot read the
/// CPU's, as with a GPU. Reading its memory outside an allocation ends the test.
class distant_device {
  using address = ferry::detail::address;

 public:
  distant_device() : context_(std::make_unique<distant_backend>(*this)) { ferry::detail::device_override = &context_; }
  distant_device(const distant_device&) = delete;
  distant_device& operator=(const distant_device&) = delete;
  ~distant_device() {
    ferry::detail::device_override = nullptr;
    munmap(addresses_, capacity);
  }

  /// As with cudaMalloc, one allocation may start where another ends.
  void* allocate(std::size_t size) {
    const address first = ferry::detail::address_of(addresses_) + used_;
    used_ += ferry::detail::align_up(size, 256);
    if (used_ > capacity) throw std::logic_error("the device is full");
    ends_[first] = first + size;
    return ferry::detail::bytes_at(first);
  }
  void release(void* block) { ends_.erase(ferry::detail::address_of(block)); }
  void write(void* to, const void* from, std::size_t size) { std::memcpy(contents_of(to, size), from, size); }

  std::atomic<std::size_t> round_trips{0};
  /// Its modules' variables, by name.
  std::map<std::string, ferry::detail::range> variables;

 private:
  static constexpr std::size_t capacity = 96 << 20;

  struct distant_backend : ferry::detail::host_backend {
    explicit distant_backend(distant_device& owner) : device(owner) {}

    ferry::detail::memory_info classify(address where) override {
      const ferry::detail::range found = device.allocation_at(where);
      return found.empty() ? ferry::detail::memory_info{}
                           : ferry::detail::memory_info{ferry::detail::memory_kind::device, found, true};
    }
    void* allocate(ferry::stream /*on*/, std::size_t size, std::size_t /*alignment*/) override {
      return device.allocate(size);
    }
    void deallocate(ferry::stream /*on*/, void* block, std::size_t /*size*/,
                    std::size_t /*alignment*/) noexcept override {
      device.release(block);
    }
    void copy(ferry::stream /*on*/, void* to, const void* from, std::size_t size) override {
      std::memcpy(device.contents_of(to, size), device.contents_of(from, size), size);
    }
    void copy_pieces(ferry::stream on, std::span<const ferry::detail::piece> pieces) override {
      ++device.round_trips;
      for (const auto& one : pieces) copy(on, one.to, one.from, one.size);
    }
    void fill_zero(ferry::stream /*on*/, void* first, std::size_t size) override {
      std::memset(device.contents_of(first, size), 0, size);
    }
    ferry::detail::range find_variable(void* /*kernel*/, const std::string& name) override {
      return device.variables[name];
    }
    [[nodiscard]] bool runs_host_code() const noexcept override { return false; }

    distant_device& device;
  };

  [[nodiscard]] ferry::detail::range allocation_at(address where) const {
    auto found = ends_.upper_bound(where);
    if (found == ends_.begin() || (--found)->second <= where) return {};
    return {found->first, found->second};
  }

  std::byte* contents_of(const void* first, std::size_t size) {
    const address where = ferry::detail::address_of(first);
    if (where - ferry::detail::address_of(addresses_) >= capacity) return ferry::detail::bytes_at(where);
    if (allocation_at(where).end < where + size) throw std::logic_error("the device read an illegal address");
    return contents_.get() + (where - ferry::detail::address_of(addresses_));
  }

  void* addresses_ = mmap(nullptr, capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::unique_ptr<std::byte[]> contents_{new std::byte[capacity]};
  std::size_t used_ = 0;
  std::map<address, address> ends_;
  ferry::detail::device_context context_;
};

}  // namespace test
