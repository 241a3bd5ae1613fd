#include "device/suspects.hpp"

#include <ferry/detail/bridge/launch_checks.hpp>

#include "device/backend.hpp"
#include "support/assert.hpp"
#include "support/mappings.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <list>
#include <mutex>
#include <vector>

namespace ferry::detail {
namespace {

constexpr std::size_t most_named = 8;

/// The texts of notes, the most recently made or destroyed first.
class note_list {
 public:
  /// Never destroyed: a global mirror may hold a note.
  static note_list& instance() {
    static auto* const only = new note_list;
    return *only;
  }

  void hold(const std::string& text) {
    const std::lock_guard lock(mutex_);
    if (!move_to_front(text)) notes_.push_front({text});
    ++notes_.front().holders;
  }

  void release(const std::string& text) noexcept {
    const std::lock_guard lock(mutex_);
    move_to_front(text);
    FERRY_ASSERT(notes_.front().text == text && notes_.front().holders != 0);
    --notes_.front().holders;
    std::size_t unheld = 0;
    notes_.remove_if([&](const note& one) { return one.holders == 0 && ++unheld > most_named; });
  }

  /// Those that are still held come first.
  std::vector<std::string> texts() {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> all;
    for (const bool held : {true, false}) {
      for (const note& one : notes_) {
        if ((one.holders != 0) == held) all.push_back(one.text);
      }
    }
    return all;
  }

  std::mutex& mutex() noexcept { return mutex_; }

 private:
  struct note {
    std::string text;
    std::size_t holders = 0;
  };

  bool move_to_front(const std::string& text) noexcept {
    const auto found = std::ranges::find(notes_, text, &note::text);
    if (found == notes_.end()) return false;
    notes_.splice(notes_.begin(), notes_, found);
    return true;
  }

  std::mutex mutex_;
  std::list<note> notes_;
};

[[maybe_unused]] const int notes_fork_handler =
    pthread_atfork([] { note_list::instance().mutex().lock(); }, [] { note_list::instance().mutex().unlock(); },
                   [] { note_list::instance().mutex().unlock(); });

/// A word of a launch's argument whose value could be an address. Asking what lies there would slow every launch.
struct argument_word {
  std::atomic<address> value;
  std::atomic<std::uint32_t> argument;
  std::atomic<std::uint32_t> offset;
};

/// A ring, long enough for the thousand launches that CUDA queues before it reports a fault.
constinit std::array<argument_word, 8192> recent_words{};
constinit std::atomic<std::size_t> words_noted{0};

constexpr range possible_addresses{64 * kib, address{1} << 48U};

/// The newest first. Device memory is mapped without access, so the probe passes it over.
std::vector<std::string> suspect_arguments() {
  const mapping_probe mappings;
  std::vector<std::string> found;
  const std::size_t noted = words_noted;
  for (std::size_t age = 1; age <= std::min(noted, recent_words.size()) && found.size() != most_named; ++age) {
    const argument_word& word = recent_words[(noted - age) % recent_words.size()];
    const address value = word.value;
    if (mappings.accessible({value, value + 1}, access::read).empty()) continue;
    if (classify_if_driver_loaded(value).kind != memory_kind::pageable) continue;
    std::string text =
        "argument " + std::to_string(word.argument) + " of a recent launch at offset " + std::to_string(word.offset);
    if (std::ranges::count(found, text) == 0) found.push_back(std::move(text));
  }
  return found;
}

}  // namespace

suspect_note::suspect_note(std::string text) : text_(std::move(text)) {
  FERRY_ASSERT(!text_.empty());
  note_list::instance().hold(text_);
}

suspect_note::~suspect_note() {
  if (!text_.empty()) note_list::instance().release(text_);
}

void note_unchecked_argument(const void* bytes, std::size_t size, std::size_t argument) {
  const auto for_each_candidate = [&](const auto& use) {
    for (std::size_t offset = 0; offset + sizeof(address) <= size; offset += sizeof(address)) {
      address value = 0;
      std::memcpy(&value, static_cast<const std::byte*>(bytes) + offset, sizeof value);
      if (possible_addresses.contains(value)) use(value, offset);
    }
  };
  std::size_t count = 0;
  for_each_candidate([&](address, std::size_t) { ++count; });
  if (count == 0) return;
  std::size_t next = words_noted.fetch_add(count, std::memory_order_relaxed);
  for_each_candidate([&](address value, std::size_t offset) {
    argument_word& word = recent_words[next++ % recent_words.size()];
    word.value.store(value, std::memory_order_relaxed);
    word.argument.store(static_cast<std::uint32_t>(argument), std::memory_order_relaxed);
    word.offset.store(static_cast<std::uint32_t>(offset), std::memory_order_relaxed);
  });
}

std::string describe_suspects() {
  std::vector<std::string> names = note_list::instance().texts();
  if (const std::size_t count = names.size(); count > most_named) {
    names.resize(most_named);
    names.push_back(std::to_string(count - most_named) + " more in mirrors");
  }
  for (std::string& name : suspect_arguments()) names.push_back(std::move(name));
  if (names.empty()) return {};
  std::string text = "These suspects hold host addresses that were not translated: ";
  for (const std::string& name : names) text += name + "; ";
  return text + "describe each pointer that a kernel follows, and pass a mirror or ferry::in()";
}

}  // namespace ferry::detail
