#pragma once

#include <type_traits>
#include <utility>

namespace ferry::detail {

template <class Signature>
class function_ref;

/// A reference to a callable, which must outlive it. Unlike std::function it never allocates.
template <class Result, class... Arguments>
class function_ref<Result(Arguments...)> {
 public:
  template <class Callable>
    requires(!std::is_same_v<Callable, function_ref>)
  function_ref(const Callable& callable) noexcept  // NOLINT(google-explicit-constructor)
      : callable_(&callable), call_([](const void* target, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, std::forward<Arguments>(arguments)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace ferry::detail
