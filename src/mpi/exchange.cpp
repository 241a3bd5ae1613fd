// The calls that <ferry/mpi.hpp> makes, and all of ferry's calls to MPI.
//
// A `send` is a single message. So MPI's own matching keeps sends apart, among threads too, and a receiver never waits
// for the rest of something that turns out to be foreign.
#include <ferry/mpi.hpp>

#include "archive/archive_writer.hpp"
#include "archive/open_archive.hpp"
#include "mpi/largest_count.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <mutex>
#include <optional>
#include <string>

namespace ferry::detail {
namespace {

/// MPI returns an error only if the communicator's handler is not the default, which ends the program.
void require_mpi(int status, const char* doing) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw error(errc::mpi, {}, std::string("MPI failed while ") + doing + ": " + text.data());
}

void require_mpi_running() {
  int started = 0;
  int finished = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  if (started == 0 || finished != 0) {
    throw error(errc::mpi, {}, "MPI is not running; call ferry::mpi between MPI_Init and MPI_Finalize");
  }
}

std::string rank_text(int rank) { return "rank " + std::to_string(rank); }

/// Any number of bytes, as a datatype and a count that fits an `int`.
class byte_count {
 public:
  explicit byte_count(std::size_t size) {
    const std::size_t piece = largest_mpi_count;
    if (size <= piece) {
      count_ = static_cast<int>(size);
      return;
    }
    const char* const doing = "describing a large message";
    std::array<MPI_Datatype, 2> types{MPI_DATATYPE_NULL, MPI_BYTE};
    const std::array lengths{static_cast<int>(size / piece), static_cast<int>(size % piece)};
    const std::array<MPI_Aint, 2> starts{0, static_cast<MPI_Aint>(size - size % piece)};
    require_mpi(MPI_Type_contiguous(static_cast<int>(piece), MPI_BYTE, types.data()), doing);
    const int status = MPI_Type_create_struct(2, lengths.data(), starts.data(), types.data(), &type_);
    MPI_Type_free(types.data());
    require_mpi(status, doing);
    require_mpi(MPI_Type_commit(&type_), doing);
  }
  byte_count(const byte_count&) = delete;
  byte_count& operator=(const byte_count&) = delete;
  ~byte_count() {
    if (type_ != MPI_BYTE) MPI_Type_free(&type_);
  }

  [[nodiscard]] int count() const noexcept { return count_; }
  [[nodiscard]] MPI_Datatype type() const noexcept { return type_; }

 private:
  int count_ = 1;
  MPI_Datatype type_ = MPI_BYTE;
};

/// Makes the message. If that fails, it makes one that says so, and returns the exception.
std::exception_ptr prepare(std::optional<archive_writer>& message, const roots& from, const type_fingerprint& type,
                           const options& settings) {
  try {
    message.emplace(from, type, settings);
    return nullptr;
  } catch (const error& failure) {
    const std::size_t after_path = failure.path().empty() ? 0 : failure.path().size() + 2;
    message.emplace(failure.code(), failure.path(), failure.what() + after_path);
    return std::current_exception();
  } catch (const std::bad_alloc&) {
    message.emplace(errc::out_of_memory, "", "there is no memory to plan the message; split it into several");
    return std::current_exception();
  } catch (const std::exception& failure) {
    message.emplace(errc::mpi, "", std::string("a rule threw an exception: ") + failure.what());
    return std::current_exception();
  } catch (...) {
    message.emplace(errc::mpi, "", "a rule threw an exception");
    return std::current_exception();
  }
}

void broadcast_bytes(void* first, std::size_t size, int root, MPI_Comm comm) {
  const std::size_t piece = largest_mpi_count;
  for (std::size_t done = 0; done < size; done += piece) {
    const auto count = static_cast<int>(std::min(piece, size - done));
    require_mpi(MPI_Bcast(static_cast<std::byte*>(first) + done, count, MPI_BYTE, root, comm), "broadcasting");
  }
}

/// Throws on every rank if any has no room.
void agree_on_room(bool has_room, int rank, std::size_t size, MPI_Comm comm) {
  int lacking = has_room ? -1 : rank;
  require_mpi(MPI_Allreduce(MPI_IN_PLACE, &lacking, 1, MPI_INT, MPI_MAX, comm), "broadcasting");
  if (lacking < 0) return;
  throw error(errc::out_of_memory, {},
              rank_text(lacking) + " has no room for a clone of " + size_text(size) +
                  "; skip() members, or split it into several messages");
}

/// Takes the page faults now, while the root is filling the message.
void touch_pages(std::byte* first, std::size_t size) {
  constexpr std::size_t page = 4 * kib;
  parallel_shares(size / page, [&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index) first[index * page] = std::byte{0};
  });
}

std::size_t size_of_message(const MPI_Status& status) {
  MPI_Count bytes = 0;
  require_mpi(MPI_Get_elements_x(&status, MPI_BYTE, &bytes), "measuring a message");
  return static_cast<std::size_t>(bytes);
}

struct matched_message {
  MPI_Message handle = MPI_MESSAGE_NULL;
  clone_memory room;
};

/// Takes a waiting message out of MPI's queue, but only once there is room for it, because it cannot be put back. Empty
/// if another thread has taken it.
std::optional<matched_message> match_with_room(int from, int tag, MPI_Comm comm, MPI_Status& status) {
  static std::mutex matching;  // so that the message that is measured is the one that is matched
  const std::lock_guard lock(matching);
  const char* const doing = "matching a message";
  int found = 0;
  require_mpi(MPI_Iprobe(from, tag, comm, &found, &status), doing);
  if (found == 0) return std::nullopt;
  const std::size_t size = size_of_message(status);
  matched_message matched{.room = clone_memory(size, archive_alignment)};
  require_mpi(MPI_Improbe(status.MPI_SOURCE, status.MPI_TAG, comm, &found, &matched.handle, &status), doing);
  if (found == 0) return std::nullopt;
  // The program's own receives do not take the lock.
  if (size_of_message(status) > size) matched.room = clone_memory(size_of_message(status), archive_alignment);
  return matched;
}

cloned lead_broadcast(const roots& from, const type_fingerprint& type, int root, MPI_Comm comm,
                      const options& settings) {
  std::optional<archive_writer> message;
  const std::exception_ptr failure = prepare(message, from, type, settings);
  archive_trailer trailer = message.value().trailer();
  broadcast_bytes(&trailer, sizeof trailer, root, comm);
  agree_on_room(true, root, trailer.archive_size(), comm);
  message->fill();
  broadcast_bytes(message->data(), trailer.archive_size(), root, comm);
  if (failure) std::rethrow_exception(failure);
  return std::move(*message).keep();
}

/// A rank that expects another type takes part to the end all the same, so that the others are not held up.
cloned follow_broadcast(const type_fingerprint& type, int root, int rank, MPI_Comm comm) {
  archive_trailer trailer;
  trailer.mark = 0;
  broadcast_bytes(&trailer, sizeof trailer, root, comm);
  if (!trailer.is_sound()) {
    throw error(
        errc::type_mismatch, type.name(),
        rank_text(root) + " broadcast something that is not ferry's; make collective calls in one order on all ranks");
  }
  const std::size_t size = trailer.archive_size();
  clone_memory message;
  try {
    message = clone_memory(size, trailer.alignment);
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): every rank is about to throw it
  }
  agree_on_room(message.data() != nullptr, rank, size, comm);
  touch_pages(message.data(), size);
  broadcast_bytes(message.data(), size, root, comm);
  return open_archive(std::move(message), size, type, rank_text(root));
}

}  // namespace

void mpi_send(const roots& from, const type_fingerprint& type, int to, int tag, MPI_Comm comm,
              const options& settings) {
  require_mpi_running();
  if (to == MPI_PROC_NULL) return;
  std::optional<archive_writer> message;
  const std::exception_ptr failure = prepare(message, from, type, settings);
  message.value().fill();
  const byte_count whole(message->trailer().archive_size());
  require_mpi(MPI_Send(message->data(), whole.count(), whole.type(), to, tag, comm), "sending");
  if (failure) std::rethrow_exception(failure);
}

cloned mpi_receive(const type_fingerprint& type, int from, int tag, MPI_Comm comm, MPI_Status& status) {
  require_mpi_running();
  std::optional<matched_message> matched;
  while (!matched) {
    require_mpi(MPI_Probe(from, tag, comm, &status), "waiting for a message");
    if (from == MPI_PROC_NULL) return {};
    matched = match_with_room(from, tag, comm, status);
  }
  const std::size_t size = size_of_message(status);
  const byte_count whole(size);
  require_mpi(MPI_Mrecv(matched->room.data(), whole.count(), whole.type(), &matched->handle, MPI_STATUS_IGNORE),
              "receiving");
  return open_archive(std::move(matched->room), size, type, rank_text(status.MPI_SOURCE));
}

cloned mpi_broadcast(const roots& from, const type_fingerprint& type, int root, MPI_Comm comm,
                     const options& settings) {
  require_mpi_running();
  int between_groups = 0;
  int rank = 0;
  require_mpi(MPI_Comm_test_inter(comm, &between_groups), "broadcasting");
  if (between_groups != 0) {
    throw error(errc::unsupported, {}, "broadcast needs an intracommunicator; make one with MPI_Intercomm_merge");
  }
  require_mpi(MPI_Comm_rank(comm, &rank), "broadcasting");
  return rank == root ? lead_broadcast(from, type, root, comm, settings) : follow_broadcast(type, root, rank, comm);
}

}  // namespace ferry::detail
