// Every short sequence of transfers round one element of a capacity. A kernel's write to it must come back with any
// pull that reaches it, unless a push has overwritten it or a count has been lowered past it.
#include "support/on_device.hpp"
#include "support/small_elements.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace {

using test::Node;
using test::Number;

template <class Element>
struct Queue {
  int used;
  const Element* view;
  Element* items;
};

}  // namespace

FERRY_DESCRIBE_TEMPLATE((class E), (Queue<E>), (view, array(4)), (items, array(self.used).capacity(4)));

namespace {

template <class Element>
class sequence {
 public:
  static constexpr std::string_view steps = "wneapvcrlLAVEW";

  sequence(bool has_view, bool tracks_changes)
      : queue_{1, has_view ? items_.data() : nullptr, items_.data()},
        mirror_(queue_, {.device = ferry::host, .track_changes = tracks_changes}) {}

  /// Returns false if a write is lost. Capitals are pushes.
  bool take(char step) {
    switch (step) {
      case 'w': mirror_.get()->items[2].value = unpulled_ = ++latest_; return true;
      case 'n': return mirror_.pull(items_[2].value), has_come_back();
      case 'e': return mirror_.pull(items_[2]), has_come_back();
      case 'a': return mirror_.pull(queue_.items), has_come_back();
      case 'p': return mirror_.pull(), has_come_back();
      case 'v': mirror_.pull(queue_.view); return true;
      case 'c': mirror_.pull(queue_.used); return true;
      case 'r':
      case 'l':
        forget_if(is_counted() && step == 'l');
        mirror_.get()->used = step == 'r' ? 3 : 1;
        mirror_.pull(queue_.used);
        return true;
      case 'L':
        forget_if(is_counted());
        queue_.used = 1;
        mirror_.push(queue_.used);
        return true;
      case 'A': mirror_.push(queue_.items); return forget_if(is_counted());
      case 'V': mirror_.push(queue_.view); return forget_if(queue_.view != nullptr);
      case 'E': mirror_.push(items_[2]); return forget_if(true);
      default: mirror_.push(); return forget_if(true);
    }
  }

 private:
  [[nodiscard]] bool is_counted() const { return queue_.used > 2; }
  [[nodiscard]] bool has_come_back() const { return unpulled_ == 0 || items_[2].value == unpulled_; }
  bool forget_if(bool is_overwritten) {
    if (is_overwritten) unpulled_ = 0;
    return true;
  }

  std::vector<Element> items_ = std::vector<Element>(4);
  Queue<Element> queue_;
  ferry::mirror<Queue<Element>> mirror_;
  int latest_ = 0;
  int unpulled_ = 0;
};

/// The sequences of that length that lose a write. A whole pull ends each.
template <class Element>
std::vector<std::string> losing_sequences(std::size_t length, bool has_view, bool tracks_changes) {
  std::vector<std::string> all{""};
  while (all.front().size() != length) {
    for (const std::string& start : std::exchange(all, {})) {
      for (const char step : sequence<Element>::steps) all.push_back(start + step);
    }
  }
  std::erase_if(all, [&](const std::string& steps) {
    if (steps.find('w') == std::string::npos) return true;
    sequence<Element> run(has_view, tracks_changes);
    return std::ranges::all_of(steps + 'p', [&](char step) { return run.take(step); });
  });
  return all;
}

TEST(SpareWrite, ComesBackAfterAnyOtherTransfers) {
  for (const bool has_view : {false, true}) {
    for (const bool tracks_changes : {false, true}) {
      SCOPED_TRACE(testing::Message() << "view " << has_view << ", tracking " << tracks_changes);
      EXPECT_EQ(losing_sequences<Number>(3, has_view, tracks_changes), std::vector<std::string>());
      EXPECT_EQ(losing_sequences<Node>(3, has_view, tracks_changes), std::vector<std::string>());
    }
  }
}

}  // namespace
