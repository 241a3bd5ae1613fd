#pragma once

#include <ferry/detail/bridge/type_name.hpp>

#include <type_traits>
#include <utility>
#include <vector>

namespace ferry::detail {

struct context_object {
  const type_tag* type;
  const void* object;
};

template <class T, class... Ts>
inline constexpr int occurrences = (0 + ... + int{std::is_same_v<std::remove_cvref_t<T>, std::remove_cvref_t<Ts>>});

/// Objects for `outer<T>()` to find when no `T` lies above `self`. Made by `ferry::with`.
class context {
 public:
  context() = default;
  explicit context(std::vector<context_object> objects) : objects_(std::move(objects)) {}

  [[nodiscard]] const void* find(const type_tag& type) const noexcept {
    for (const context_object& entry : objects_) {
      if (entry.type == &type) return entry.object;
    }
    for (const context_object& entry : objects_) {
      if (same_type(*entry.type, type)) return entry.object;
    }
    return nullptr;
  }

 private:
  std::vector<context_object> objects_;
};

}  // namespace ferry::detail
