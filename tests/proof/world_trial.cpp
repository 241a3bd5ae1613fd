#include "proof/world_trial.hpp"

#include "proof/failing_allocator.hpp"
#include "proof/specimen.hpp"
#include "proof/world.hpp"

#include <algorithm>
#include <functional>

namespace test {
namespace {

using ferry::errc;
using living::Agent;
using living::World;
using operation = lazy_backend::operation;

enum member : unsigned { agents, sleepers, table, words, log, members };
constexpr unsigned whole = members;
constexpr std::array<const char*, members + 1> names{"agents", "sleepers", "table", "words", "log", "all"};

/// The values in one member, with a line for each array.
using picture = std::vector<memory>;
using pictures = std::array<picture, members>;

struct mismatch {
  std::string what;
};

/// Calls `data(first, count)` for each array of a member that either side may write, and `fact(value)` for all else.
template <class Data, class Fact>
void visit(World& world, unsigned which, const Data& data, const Fact& fact) {
  if (which == log) data(world.log.data(), world.log.size());
  if (which == words) {
    for (std::string& word : ferry::items(world.words)) data(word.data(), word.size());
  }
  if (which == table) {
    for (auto& [key, row] : ferry::items(world.table)) fact(key), data(row.data(), row.size());
  }
  if (which > sleepers) return;
  for (Agent& agent : which == agents ? world.agents : world.sleepers) {
    data(&agent.energy, 1);
    data(agent.memory.data(), agent.memory.size());
    data(agent.name.data(), agent.name.size());
    data(agent.queue, agent.queued);
    fact(agent.queue != nullptr);
    fact(agent.carries_item != 0 ? -1 - (agent.cargo.item - world.stock.data()) : agent.cargo.number);
    if (!agent.shape) continue;
    data(&agent.shape->size, 1);
    if (std::vector<int>* corners = agent.shape->corners()) data(corners->data(), corners->size());
  }
}

pictures pictures_of(World& world) {
  pictures all;
  for (unsigned which = 0; which != members; ++which) {
    const auto data = [&](const auto* first, std::size_t count) {
      const auto* const bytes = reinterpret_cast<const unsigned char*>(first);
      all[which].emplace_back(bytes, bytes + count * sizeof *first);
    };
    visit(world, which, data, [&](long value) { data(&value, 1); });
  }
  return all;
}

/// What a pull that tracks changes leaves: the device's bytes where they are new, and otherwise the host's.
picture merged(const picture& agreed, const picture& host, picture device) {
  for (std::size_t line = 0; line != device.size(); ++line) {
    for (std::size_t at = 0; at != std::min(device[line].size(), agreed[line].size()); ++at) {
      if (device[line][at] == agreed[line][at]) device[line][at] = host[line][at];
    }
  }
  return device;
}

class world_trial {
 public:
  world_trial(std::uint64_t seed, const lazy_device* lazy, failing what, step_counts& taken)
      : random_(seed), lazy_(lazy), failing_(what), taken_(taken) {}

  void run() {
    for (std::size_t edits = random_.below(failing_ == failing::nothing ? 60 : 12); edits != 0; --edits)
      reshape(random_member());
    history_.clear();
    note(tracks_changes_ ? "mirror, with track_changes" : "mirror");
    mirror_ = ferry::mirror(*host_, {.device = ferry::host, .track_changes = tracks_changes_});
    note_pushed(whole);
    for (std::size_t steps = 4 + random_.below(failing_ == failing::nothing ? 30 : 8); steps != 0; --steps) take_step();
    push(whole);
    run_kernel();
    pull(whole);
  }

  [[nodiscard]] const std::string& history() const { return history_; }

 private:
  void take_step() {
    const unsigned part = random_.one_in(3) ? whole : random_member();
    switch (random_.below(10)) {
      case 0:
      case 1:
        for (std::size_t edits = 1 + random_.below(4); edits != 0; --edits) reshape(random_member());
        return push(part);
      case 2: return push(part);
      case 3:
        // After the device has failed, a pull may bring back what has not changed.
        if (failing_ != failing::device_calls) scribble(*host_), note("the host writes data");
        return;
      case 4:
      case 5: return run_kernel();
      case 6: return push_selected();
      case 7:
        if (random_.one_in(4)) return note("rebuild"), mirror_.rebuild(), note_pushed(whole);
        [[fallthrough]];
      default: run_kernel(), pull(part);
    }
  }

  unsigned random_member() { return static_cast<unsigned>(random_.below(members)); }
  int random_int() { return static_cast<int>(random_.below(1000)); }
  static bool covers(unsigned part, unsigned which) { return part == whole || part == which; }
  void note(const std::string& step) { history_ += "\n  " + step; }

  World& image() {
    if (lazy_ != nullptr) (*lazy_)->wait(mirror_.stream());
    return *mirror_.get();
  }

  // Edits.

  std::vector<int> random_ints() { return std::vector<int>(random_.below(random_.one_in(8) ? 200 : 9), random_int()); }
  std::string random_text() { return std::string(random_.below(40), static_cast<char>('a' + random_.below(26))); }

  void reshape(Agent& agent) {
    switch (random_.below(6)) {
      case 0: agent.memory = random_ints(); break;
      case 1: agent.memory.push_back(random_int()); break;
      case 2: agent.name = random_text(); break;
      case 3: agent.shape.reset(random_.one_in(2) ? new living::Circle : nullptr); break;
      case 4:
        agent.shape.reset();
        agent.shape = std::make_unique<living::Polygon>();
        *agent.shape->corners() = random_ints();
        break;
      default:
        agent.queue_owner.reset();
        agent.queue_owner.reset(agent.queue = new int[living::queue_room]{1, 2, 3, 4});
        agent.queued = static_cast<int>(random_.below(living::queue_room + 1));
    }
  }

  void reshape(unsigned which) {
    note(std::string("the host reshapes ") + names[which]);
    is_reshaped_[which] = true;
    World& world = *host_;
    const bool removes = random_.one_in(3);
    const int key = static_cast<int>(random_.below(8));
    if (which == table) return removes ? void(world.table.erase(key)) : void(world.table[key] = random_ints());
    if (which == words)
      return removes && !world.words.empty() ? world.words.pop_front() : world.words.push_back(random_text());
    if (which == log) return void(world.log = std::vector<int>(random_.below(living::log_room), random_int()));

    std::vector<Agent>& some = which == agents ? world.agents : world.sleepers;
    if (some.empty() || random_.one_in(3)) some.emplace_back();
    const auto chosen = some.begin() + static_cast<std::ptrdiff_t>(random_.below(some.size()));
    if (!removes) return reshape(*chosen), reshape(*chosen);
    if (random_.one_in(2)) {
      (which == agents ? world.sleepers : world.agents).push_back(std::move(*chosen));
      is_reshaped_[agents] = is_reshaped_[sleepers] = true;
    }
    some.erase(chosen);
    if (random_.one_in(3)) some.shrink_to_fit();
  }

  void scribble(World& world) {
    const auto write = [&]<class T>(T* first, std::size_t count) {
      if (count != 0 && random_.one_in(3)) first[random_.below(count)] = static_cast<T>(1 + random_int());
    };
    for (unsigned which = 0; which != members; ++which) visit(world, which, write, [](long) {});
  }

  void run_kernel() {
    note("a kernel runs");
    World& world = image();
    scribble(world);
    for (Agent& agent : world.agents) {
      if (agent.queue != nullptr && agent.queued != living::queue_room && random_.one_in(3))
        agent.queue[agent.queued++] = static_cast<int>(random_.below(3));
      if (agent.queued != 0 && random_.one_in(6)) --agent.queued;
      if (!random_.one_in(4)) continue;
      agent.carries_item = static_cast<int>(random_.below(2));
      agent.cargo =
          agent.carries_item != 0 ? living::Cargo{.item = &world.stock[random_.below(4)]} : living::Cargo{random_int()};
    }
    if (random_.one_in(4)) ferry::shrink(world.log, random_.below(4));
    for (std::size_t left = random_.below(3); left != 0; --left) ferry::try_push_back(world.log, random_int());
    device_ = pictures_of(world);
  }

  // Transfers.

  void require(const pictures& found, const pictures& wanted, const char* side) const {
    for (unsigned which = 0; which != members; ++which) {
      if (found[which] == wanted[which]) continue;
      const auto line = std::ranges::mismatch(found[which], wanted[which]).in1 - found[which].begin();
      throw mismatch{std::string(side) + " is wrong in line " + std::to_string(line) + " of " + names[which]};
    }
  }

  template <class... Part>
  void transfer(bool is_pull, const Part&... part) {
    if (!is_started_) return is_pull ? mirror_.pull(part...) : mirror_.push(part...);
    (is_pull ? mirror_.start_pull(part...) : mirror_.start_push(part...)).wait();
  }

  void transfer_member(bool is_pull, unsigned part) {
    switch (part) {
      case agents: return transfer(is_pull, host_->agents);
      case sleepers: return transfer(is_pull, host_->sleepers);
      case table: return transfer(is_pull, host_->table);
      case words: return transfer(is_pull, host_->words);
      case log: return transfer(is_pull, host_->log);
      default: return transfer(is_pull);
    }
  }

  /// Makes the call until it gets through. Each failure must leave the host as it was, unless the device failed in a
  /// pull, and a lack of device memory must leave the image so too.
  void persist(bool is_pull, const std::function<void()>& call) {
    is_started_ = random_.one_in(4);
    if (failing_ == failing::nothing) return call();
    const pictures before = pictures_of(*host_);
    const auto fails = static_cast<operation>(random_.one_in(2) ? 0 : random_.below(10));
    const auto recover = [&] {
      return failing_ == failing::device_calls ? (*lazy_)->recover() : recover_allocations();
    };
    for (std::size_t successes = 0;; ++successes) {
      failing_ == failing::device_calls ? (*lazy_)->fail(fails, successes) : fail_allocation(successes);
      try {
        call();
        recover();
        return;
      } catch (const std::bad_alloc&) {
        if (!recover()) throw;
        require(pictures_of(*host_), before, "after bad_alloc, the host");
      } catch (const ferry::error& failure) {
        if (!recover()) throw;
        if (!is_pull || failure.code() != errc::cuda) require(pictures_of(*host_), before, "after a failure, the host");
        if (failure.code() == errc::out_of_memory)
          require(pictures_of(image()), device_, "after out_of_memory, the image");
      }
      ++taken_[is_pull ? "failed pull" : "failed push"];
    }
  }

  void note_pushed(unsigned part) {
    const pictures now = pictures_of(*host_);
    for (unsigned which = 0; which != members; ++which) {
      if (covers(part, which)) device_[which] = agreed_[which] = now[which], is_reshaped_[which] = false;
    }
    require(pictures_of(image()), device_, "the image");
  }

  void push(unsigned part) {
    note(std::string("push ") + names[part]);
    const World* const root = mirror_.get();
    const std::uint64_t generation = mirror_.generation();
    persist(false, [&] { transfer_member(false, part); });
    if (mirror_.get() != root) throw mismatch{"the root has moved"};
    note_pushed(part);
    ++taken_[mirror_.generation() == generation ? "push" : part == whole ? "grow" : "grow part"];
  }

  void push_selected() {
    if (host_->agents.empty()) return;
    push(agents);
    const std::array chosen{random_.below(host_->agents.size()), random_.below(host_->agents.size())};
    note("the host reshapes two agents, and pushes those");
    for (const std::size_t index : chosen) reshape(host_->agents[index]);
    persist(false, [&] { transfer(false, ferry::select(host_->agents, chosen)); });
    note_pushed(agents);
    ++taken_["push selected"];
  }

  void pull(unsigned part) {
    note(std::string("pull ") + names[part]);
    pictures wanted = pictures_of(*host_);
    bool may_be_refused = false;
    for (unsigned which = 0; which != members; ++which) may_be_refused |= covers(part, which) && is_reshaped_[which];
    try {
      persist(true, [&] { transfer_member(true, part); });
    } catch (const ferry::error& failure) {
      if (failure.code() != errc::shape_changed || !may_be_refused) throw;
      ++taken_["refused pull"];
      history_ += ", refused";
      return require(pictures_of(*host_), wanted, "after a refusal, the host");
    }
    const pictures found = pictures_of(*host_);
    for (unsigned which = 0; which != members; ++which) {
      if (!covers(part, which)) continue;
      // The host has made the same shape again, and the new values are data that it may have written either way.
      if (tracks_changes_ && is_reshaped_[which])
        wanted[which] = found[which];
      else
        wanted[which] = tracks_changes_ ? merged(agreed_[which], wanted[which], device_[which]) : device_[which];
      agreed_[which] = device_[which];
    }
    require(found, wanted, "the host");
    require(pictures_of(image()), device_, "the image");
    ++taken_[part == whole ? "pull" : "pull part"];
  }

  dice random_;
  const lazy_device* lazy_;
  failing failing_;
  step_counts& taken_;
  bool tracks_changes_ = random_.one_in(2);
  bool is_started_ = false;
  std::unique_ptr<World> host_ = std::make_unique<World>();
  ferry::mirror<World> mirror_;
  pictures device_;
  pictures agreed_;                          // as of each member's last transfer
  std::array<bool, members> is_reshaped_{};  // by the host, since its last push
  std::string history_;
};

}  // namespace

std::string run_world_trial(std::uint64_t seed, const lazy_device* lazy, failing what, step_counts& taken) {
  world_trial one(seed, lazy, what, taken);
  std::string problem;
  try {
    one.run();
    ++taken["finished"];
    return {};
  } catch (const mismatch& found) {
    problem = found.what;
  } catch (const std::exception& failure) {
    problem = failure.what();
  }
  return "seed " + std::to_string(seed) + ": " + problem + ", after:" + one.history();
}

}  // namespace test
