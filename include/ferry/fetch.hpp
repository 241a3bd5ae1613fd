// Reads a structure that is already on a device, whoever put it there.
#pragma once

#include <ferry/clone.hpp>
#include <ferry/detail/bridge/library_mode.hpp>
#include <ferry/detail/containers/adapters.hpp>
#include <ferry/detail/describe/root.hpp>
#include <ferry/error.hpp>
#include <ferry/options.hpp>

#include <string>
#include <utility>
#include <vector>

namespace ferry {

/// Something in a device structure that would make a kernel fault. The fields are those of the error that `fetch`
/// would throw, and like its `what()`, `message` starts with the path.
struct FERRY_DETAIL_HOLDS_STRINGS finding {
  errc code;
  std::string path;
  std::string message;
};

namespace detail {

/// `settings.stream` is already resolved.
cloned fetch_from(roots from, const options& settings);
std::vector<finding> audit_from(roots from, const options& settings);

}  // namespace detail

/// A deep host copy of what `on_device` leads to by `rule`, made after the work on the options' stream. Null gives an
/// empty clone.
template <class T, detail::rule Rule>
[[nodiscard]] clone<T> fetch(const T* on_device, const Rule& rule, options settings = {},
                             detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) {
  return clone<T>(detail::fetch_from(detail::root_at(const_cast<T*>(on_device), rule),
                                     detail::resolved(std::move(settings), fallback)));
}

/// The same for one object.
template <class T>
[[nodiscard]] clone<T> fetch(const T* on_device, options settings = {},
                             detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) {
  return ferry::fetch(on_device, detail::one_rule{}, std::move(settings), fallback);
}

/// Walks as `fetch` does, but goes on past each host pointer, wild pointer and bad count, and returns them all. The
/// list is empty if the structure is sound.
template <class T, detail::rule Rule>
[[nodiscard]] std::vector<finding> audit(const T* on_device, const Rule& rule, options settings = {},
                                         detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) {
  return detail::audit_from(detail::root_at(const_cast<T*>(on_device), rule),
                            detail::resolved(std::move(settings), fallback));
}

/// The same for one object.
template <class T>
[[nodiscard]] std::vector<finding> audit(const T* on_device, options settings = {},
                                         detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) {
  return ferry::audit(on_device, detail::one_rule{}, std::move(settings), fallback);
}

}  // namespace ferry
