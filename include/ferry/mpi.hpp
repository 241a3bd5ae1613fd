// Moves described host structures between the ranks of an MPI program. Link `ferry::mpi`.
//
// Of the options, `context` and `check_pointers` serve the sender's walk; no GPU is used. Everything travels, whatever
// its direction, but `skip()` and `scratch` pointers arrive as null, and `keep()` arrives as the sender's bits.
#pragma once

#include <ferry/detail/describe/fingerprint_of.hpp>
#include <ferry/ferry.hpp>

#include <mpi.h>

#include <type_traits>

namespace ferry {
namespace detail {

void mpi_send(const roots& from, const type_fingerprint& type, int to, int tag, MPI_Comm comm, const options& settings);
cloned mpi_receive(const type_fingerprint& type, int from, int tag, MPI_Comm comm, MPI_Status& status);
cloned mpi_broadcast(const roots& from, const type_fingerprint& type, int root, MPI_Comm comm, const options& settings);

}  // namespace detail

namespace mpi {

/// Sends `object` and all that it points to, as one message. Like `MPI_Send`, it may wait for the receiver. If the
/// structure is unsound it throws, and so does the matching `recv`.
template <class T>
void send(const T& object, int to, int tag, MPI_Comm comm, const options& settings = {}) {
  detail::mpi_send(detail::root_object(object), detail::fingerprint_of<std::remove_cv_t<T>>(), to, tag, comm, settings);
}

/// Receives one message; `from` and `tag` may be wildcards, and `status` says what they matched. If it is not a whole
/// `T` from `send`, the message is consumed and the error is `errc::type_mismatch`. After `errc::out_of_memory` for
/// want of room here, the message is still waiting.
template <class T>
[[nodiscard]] clone<T> recv(int from, int tag, MPI_Comm comm, MPI_Status& status, const options& = {}) {
  return clone<T>(detail::mpi_receive(detail::fingerprint_of<std::remove_cv_t<T>>(), from, tag, comm, status));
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
                                        detail::fingerprint_of<std::remove_cv_t<T>>(), root, comm, settings));
}

}  // namespace mpi
}  // namespace ferry
