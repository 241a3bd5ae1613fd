// Moves described host structures between the ranks of an MPI program. Link `ferry::mpi`.
//
// Of the options, `context` and `check_pointers` serve the sender's walk; no GPU is used. Everything travels, whatever
// its direction, but `skip()` and `scratch` pointers arrive as null, and `keep()` arrives as the sender's bits.
#pragma once

#include <ferry/ferry.hpp>

#include <mpi.h>

#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

namespace ferry {
namespace detail {

/// What a sender and a receiver must agree on about the root's type.
struct wire_type {
  std::string_view name;
  std::size_t size;
  std::size_t alignment;
  std::span<const char* const> members = {};
};

template <class T>
constexpr wire_type wire_type_of() {
  static_assert(!std::is_pointer_v<T>, "ferry: a bare pointer cannot be sent; send what it points to");
  wire_type type{type_name<T>(), sizeof(T), alignof(T)};
  if constexpr (described<T>) type.members = ::ferry_description<T>::ferry_names;
  return type;
}

void mpi_send(const roots& from, const wire_type& type, int to, int tag, MPI_Comm comm, const options& settings);
cloned mpi_receive(const wire_type& type, int from, int tag, MPI_Comm comm, MPI_Status& status);
cloned mpi_broadcast(const roots& from, const wire_type& type, int root, MPI_Comm comm, const options& settings);

}  // namespace detail

namespace mpi {

/// Sends `object` and all that it points to, as one message. Like `MPI_Send`, it may wait for the receiver. If the
/// structure is unsound it throws, and so does the matching `recv`.
template <class T>
void send(const T& object, int to, int tag, MPI_Comm comm, const options& settings = {}) {
  detail::mpi_send(detail::root_object(object), detail::wire_type_of<T>(), to, tag, comm, settings);
}

/// Receives one message; `from` and `tag` may be wildcards, and `status` says what they matched. If it is not a whole
/// `T` from `send`, the message is consumed and the error is `errc::type_mismatch`.
template <class T>
[[nodiscard]] clone<T> recv(int from, int tag, MPI_Comm comm, MPI_Status& status, const options& = {}) {
  return clone<T>(detail::mpi_receive(detail::wire_type_of<std::remove_cv_t<T>>(), from, tag, comm, status));
}

template <class T>
[[nodiscard]] clone<T> recv(int from, int tag, MPI_Comm comm, const options& settings = {}) {
  MPI_Status status;
  return mpi::recv<T>(from, tag, comm, status, settings);
}

/// Gives every rank, the root too, a clone of the root's `*object`. The other ranks' pointers are ignored. It is
/// collective: if the root's structure is unsound, or any rank lacks the memory, every rank throws.
template <class T>
[[nodiscard]] clone<T> broadcast(const T* object, int root, MPI_Comm comm, const options& settings = {}) {
  return clone<T>(detail::mpi_broadcast(detail::root_at(object, detail::one_rule{}),
                                        detail::wire_type_of<std::remove_cv_t<T>>(), root, comm, settings));
}

}  // namespace mpi
}  // namespace ferry
