// The calls that <ferry/mpi.hpp> makes, and all of ferry's calls to MPI.
//
// A `send` is a single message. So MPI's own matching keeps sends apart, among threads too, and a receiver never waits
// for the rest of something that turns out to be foreign.
#include <ferry/mpi.hpp>

#include "mpi/incoming.hpp"
#include "mpi/outgoing.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <array>
#include <exception>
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
std::exception_ptr prepare(std::optional<outgoing>& message, const roots& from, const wire_type& type,
                           const options& settings) {
  try {
    message.emplace(from, type, settings);
    return nullptr;
  } catch (const error& failure) {
    const std::size_t after_path = failure.path().empty() ? 0 : failure.path().size() + 2;
    message.emplace(failure.code(), failure.path(), failure.what() + after_path);
    return std::current_exception();
  } catch (const std::bad_alloc&) {
    message.emplace(errc::out_of_memory, "", "there is no memory to plan the message; send it in parts");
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
              "rank " + std::to_string(lacking) + " has no room for a clone of " + size_text(size) +
                  "; skip() members, or broadcast it in parts");
}

/// Takes the page faults now, while the root is filling the message.
void touch_pages(std::byte* first, std::size_t size) {
  constexpr std::size_t page = 4 * kib;
  parallel_shares(size / page, [&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index) first[index * page] = std::byte{0};
  });
}

cloned lead_broadcast(const roots& from, const wire_type& type, int root, MPI_Comm comm, const options& settings) {
  std::optional<outgoing> message;
  const std::exception_ptr failure = prepare(message, from, type, settings);
  envelope label = message.value().label();
  broadcast_bytes(&label, sizeof label, root, comm);
  agree_on_room(true, root, label.message_size(), comm);
  message->fill();
  broadcast_bytes(message->data(), label.message_size(), root, comm);
  if (failure) std::rethrow_exception(failure);
  return std::move(*message).keep();
}

/// A rank that expects another type takes part to the end all the same, so that the others are not held up.
cloned follow_broadcast(const wire_type& type, int root, int rank, MPI_Comm comm) {
  envelope label;
  label.mark = 0;
  broadcast_bytes(&label, sizeof label, root, comm);
  if (!label.is_sound()) {
    refuse_message(type, root,
                   "broadcast something that is not ferry's; make collective calls in one order on all ranks");
  }
  const std::size_t size = label.message_size();
  clone_memory message;
  try {
    message = clone_memory(size, label.alignment);
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): every rank is about to throw it
  }
  agree_on_room(message.data() != nullptr, rank, size, comm);
  touch_pages(message.data(), size);
  broadcast_bytes(message.data(), size, root, comm);
  return open_message(std::move(message), size, type, root);
}

}  // namespace

void mpi_send(const roots& from, const wire_type& type, int to, int tag, MPI_Comm comm, const options& settings) {
  require_mpi_running();
  if (to == MPI_PROC_NULL) return;
  std::optional<outgoing> message;
  const std::exception_ptr failure = prepare(message, from, type, settings);
  message.value().fill();
  const byte_count whole(message->label().message_size());
  require_mpi(MPI_Send(message->data(), whole.count(), whole.type(), to, tag, comm), "sending");
  if (failure) std::rethrow_exception(failure);
}

cloned mpi_receive(const wire_type& type, int from, int tag, MPI_Comm comm, MPI_Status& status) {
  require_mpi_running();
  MPI_Message matched = MPI_MESSAGE_NULL;
  require_mpi(MPI_Mprobe(from, tag, comm, &matched, &status), "waiting for a message");
  if (matched == MPI_MESSAGE_NO_PROC) return {};
  MPI_Count bytes = 0;
  require_mpi(MPI_Get_elements_x(&status, MPI_BYTE, &bytes), "measuring a message");
  const auto size = static_cast<std::size_t>(bytes);
  clone_memory message(size, usual_image_alignment);
  const byte_count whole(size);
  require_mpi(MPI_Mrecv(message.data(), whole.count(), whole.type(), &matched, MPI_STATUS_IGNORE), "receiving");
  return open_message(std::move(message), size, type, status.MPI_SOURCE);
}

cloned mpi_broadcast(const roots& from, const wire_type& type, int root, MPI_Comm comm, const options& settings) {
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
