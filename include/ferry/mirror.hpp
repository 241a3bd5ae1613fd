#pragma once

#include <ferry/detail/bridge/image.hpp>
#include <ferry/detail/containers/adapters.hpp>
#include <ferry/detail/describe/root.hpp>
#include <ferry/detail/describe/type_lists.hpp>
#include <ferry/options.hpp>
#include <ferry/parts.hpp>
#include <ferry/transfer.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

namespace ferry {

/// As the last argument of `push` or `pull`: the host's pointers and counts are unchanged, so ferry need not check.
struct same_shape_t {
  explicit same_shape_t() = default;
};
inline constexpr same_shape_t same_shape;

/// The type of `ferry::symbol<variable>`, from <ferry/cuda.cuh>.
template <auto& Variable>
struct symbol_t;

namespace detail {

/// Does without <tuple>, which is slow to compile.
template <std::size_t Index, class First, class... Rest>
constexpr const auto& argument_at(const First& first, const Rest&... rest) noexcept {
  if constexpr (Index == 0) {
    return first;
  } else {
    return detail::argument_at<Index - 1>(rest...);
  }
}

}  // namespace detail

/// Owns the image, on a device, of a host structure and all that it points to.
///
/// The host structure and the context must be alive for `push`, `pull` and `rebuild`, but not for the destructor. The
/// stream and the memory resource must outlive the mirror. One mirror is for one thread at a time. Every failure is a
/// `ferry::error`, except that an exception from a rule's expression arrives unchanged.
template <class T>
class mirror {
  using check = detail::shape_check;

 public:
  /// Empty: `get()` is null and every other call is `errc::not_mirrored`.
  mirror() noexcept = default;

  /// Plans, allocates and sends. It returns once host memory has been read; the data is ready for later work on the
  /// mirror's stream.
  explicit mirror(T& object, options settings = {}, detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM)
      : image_(rooted_in(object), value_size(), detail::resolved(std::move(settings), fallback)) {}

  /// The root is what `pointer` leads to by `rule`. The rule is kept, so what it captures must live on too.
  template <detail::rule Rule>
  mirror(T* pointer, const Rule& rule, options settings = {},
         detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM)
      : image_(detail::root_at(pointer, rule), value_size(), detail::resolved(std::move(settings), fallback)) {}

  /// The root lives in that `__device__` or `__constant__` variable; a variable of type `T*` receives `get()` instead.
  template <auto& Variable>
  mirror(T& object, symbol_t<Variable>, options settings = {},
         detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM)
      : image_(rooted_in(object), value_size(), detail::resolved(std::move(settings), fallback),
               symbol_t<Variable>::template for_root<T>()) {}

  /// That variable, of type `T*`, receives `get()`.
  template <detail::rule Rule, auto& Variable>
  mirror(T* pointer, const Rule& rule, symbol_t<Variable>, options settings = {},
         detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM)
      : image_(detail::root_at(pointer, rule), value_size(), detail::resolved(std::move(settings), fallback),
               symbol_t<Variable>::template for_pointer<T>()) {}

  template <class Temporary>
    requires std::is_same_v<std::remove_const_t<Temporary>, std::remove_const_t<T>>
  explicit mirror(Temporary&&, const options& = {}) {  // NOLINT(bugprone-forwarding-reference-overload)
    static_assert(!std::is_pointer_v<T>, "ferry: a bare pointer needs a rule: mirror m(*p) or mirror m(p, array(n))");
    static_assert(std::is_pointer_v<T>, "ferry: a temporary cannot be mirrored, since pull() writes to it; name it");
  }

  /// The root on the device.
  [[nodiscard]] T* get() const noexcept { return static_cast<T*>(image_.root()); }

  /// The root as of the last push, pull or `launch`, with device pointers, to pass to a kernel by value. It waits for
  /// the stream if a launch may have written the root.
  [[nodiscard]] auto value() const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_array_v<T>,
                  "ferry: value() needs a trivially copyable struct; pass get(), or the mirror to ferry::launch");
    std::array<std::byte, sizeof(T)> bits;
    image_.read_value(bits.data(), sizeof(T));
    return std::bit_cast<std::remove_cv_t<T>>(bits);
  }

  /// The device address of a host address in the structure, one past an end, or null; else `errc::not_mirrored`.
  template <class U>
  [[nodiscard]] U* translate(U* host_address) const {
    return static_cast<U*>(image_.translate(host_address));
  }
  [[nodiscard]] std::nullptr_t translate(std::nullptr_t) const { return static_cast<void>(device()), nullptr; }

  /// Where that pointer member was aimed on the device: the way to a `scratch` array.
  template <detail::pointer_type Member>
  [[nodiscard]] detail::bare<Member> target(Member& member) const {
    return reinterpret_cast<detail::bare<Member>>(image_.target(&member));
  }

  // `push` and `pull` move the whole structure, or with these arguments some of it:
  //
  // - `(part)`: a host lvalue in the structure, a `select` or a `parts`, and what it now leads to other than by
  //   `link()`.
  // - `(first, count)`: that many elements, and what they now lead to.
  //
  // `same_shape` may come last.

  /// Sends again, whatever the host has changed; `out` and `scratch` memory keep their contents. The root keeps its
  /// device address, as does each block that has neither moved nor grown on the host, unless a new one touches it. Like
  /// the constructor, it returns once host memory has been read.
  template <class... What>
  void push(const What&... what) {
    request(&detail::image_handle::run, false, what...);
  }

  /// Waits for the mirror's stream, and brings back all that the host reaches and all that the kernel's pointers newly
  /// lead to. It checks first, so after a refusal the host is untouched.
  template <class... What>
  void pull(const What&... what) {
    request(&detail::image_handle::run, true, what...);
  }

  /// The same, but they return at once. The transfer follows the work that is on the mirror's stream, and runs beside
  /// later work. Transfers take effect in the order started, and the mirror's blocking calls wait for them.
  template <class... What>
  transfer start_push(const What&... what) {
    return request(&detail::image_handle::start, false, what...);
  }
  template <class... What>
  transfer start_pull(const What&... what) {
    return request(&detail::image_handle::start, true, what...);
  }

  /// Replaces the image with a compact one, at new addresses; `out` and `scratch` memory keep their contents. If
  /// planning or allocating fails, the old image stays usable.
  void rebuild() { image_.rebuild(); }

  /// Changes whenever a call has given blocks new device addresses. Then refresh what `translate`, `target` and `value`
  /// gave, and capture graphs again.
  [[nodiscard]] std::uint64_t generation() const { return image_.generation(); }

  [[nodiscard]] ferry::device device() const { return image_.device(); }
  /// Never null: the default stream is given as `cudaStreamLegacy` or `cudaStreamPerThread`.
  [[nodiscard]] ferry::stream stream() const { return image_.stream(); }
  /// Orders `next` after the old stream, and uses it from now on.
  void set_stream(ferry::stream next, detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) {
    image_.set_stream(fallback.resolve(next));
  }

  [[nodiscard]] statistics stats() const { return image_.stats(); }
  /// A table of blocks, bytes and direction by member. It reads no host memory.
  [[nodiscard]] std::string report() const { return image_.report(); }
  /// The same as a Graphviz graph.
  [[nodiscard]] std::string dot() const { return image_.dot(); }

  friend const detail::image_handle& ferry_image_of(const mirror& m) noexcept { return m.image_; }

 private:
  static detail::roots rooted_in(T& object) {
    if constexpr (std::is_pointer_v<T>) {
      static_assert(detail::never<T>, "ferry: a bare pointer needs a rule: mirror m(*p) or mirror m(p, array(n))");
      return detail::root_at(&object, detail::skip_rule{});
    } else {
      return detail::root_object(object);
    }
  }

  static constexpr std::size_t value_size() {
    if constexpr (detail::complete_object<T> && !std::is_array_v<T>) {
      return sizeof(T);
    } else {
      return 0;
    }
  }

  /// Calls `use(scope)` for the arguments of a transfer, less any `same_shape`.
  template <class Use>
  static auto with_scope(const Use& use) {
    return use({true});
  }
  template <class Use>
  static auto with_scope(const Use& use, const part_list& listed) {
    return use(listed.scope());
  }
  template <class Use, class Part>
  static auto with_scope(const Use& use, const Part& part) {
    const detail::byte_range only = part_list::range_of(part);
    return use({false, {&only, 1}});
  }
  template <class Use, class Element, class Count>
  static auto with_scope(const Use& use, Element* first, const Count& count) {
    const detail::byte_range only =
        detail::slice_of(first, detail::to_count(count), sizeof(detail::named_root<Element>));
    return use({false, {&only, 1}});
  }

  /// `with_scope` for the arguments that come before any `same_shape`, or a compile error if they name no part. As a
  /// lambda it would fail under nvcc, which there expands a pack wrongly inside `requires`.
  template <class Use, std::size_t... Index, class... What>
  static auto with_scope_of_first(const Use& use, std::index_sequence<Index...>, [[maybe_unused]] const What&... what) {
    using all = detail::type_list<What...>;
    constexpr bool is_known = sizeof...(What) - sizeof...(Index) <= 1 && requires {
      with_scope(use, std::declval<const detail::type_at<all, Index>&>()...);
    } && (!std::is_same_v<detail::type_at<all, Index>, same_shape_t> && ...);
    static_assert(is_known,
                  "ferry: a transfer takes nothing, one part, or a pointer and a count, and then same_shape if you "
                  "like; for several parts write ferry::parts(a, b)");
    if constexpr (is_known) return with_scope(use, detail::argument_at<Index>(what...)...);
  }

  template <class Result, class... What>
  Result request(Result (detail::image_handle::*call)(const detail::transfer_request&), bool is_pull,
                 const What&... what) {
    constexpr std::size_t promises = (std::size_t{std::is_same_v<What, same_shape_t>} + ... + 0);
    const auto use = [&](const detail::transfer_scope& scope) {
      return (image_.*call)({is_pull, scope, promises != 0 ? check::promised_unchanged : check::checked});
    };
    return with_scope_of_first(use, std::make_index_sequence<sizeof...(What) - promises>{}, what...);
  }

  detail::image_handle image_;
};

namespace detail {

/// Has no `type`, so the guide that names it is never chosen. Trying that guide makes these the first errors.
template <class Root, class Second>
struct argument_mistakes {
  static_assert(!std::is_pointer_v<Root> || !std::is_same_v<Second, options>,
                "ferry: a bare pointer needs a rule: mirror m(*p) or mirror m(p, array(n))");
  static_assert(!std::is_integral_v<Second>, "ferry: a count goes in a rule: mirror m(p, ferry::array(n))");
  static_assert(!std::is_same_v<Second, device> && !std::is_same_v<Second, stream>,
                "ferry: a device or a stream goes in the options: mirror m(object, {.device = d, .stream = s})");
  static_assert(!rule<Root>, "ferry: the pointer comes before its rule: mirror m(p, ferry::array(n))");
};

}  // namespace detail

template <class Root>
mirror(Root&&) -> mirror<typename detail::argument_mistakes<std::remove_cvref_t<Root>, options>::type>;

// `Second` is outside the pack, because g++ deduces an empty pack once any of its arguments is in braces.
template <class Root, class Second, class... Rest>
mirror(Root&&, const Second&, const Rest&...)
    -> mirror<typename detail::argument_mistakes<std::remove_cvref_t<Root>, Second>::type>;

template <class T>
  requires(!detail::rule<T>)
mirror(T&&, options = {}) -> mirror<std::remove_reference_t<T>>;

}  // namespace ferry
