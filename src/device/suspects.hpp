// What may have made a kernel fault: words that went to a GPU untranslated, and that hold host addresses. They may be
// only uninitialised, so they are not refused, but the error for a fault names them.
#pragma once

#include <string>

namespace ferry::detail {

/// Has the error for a kernel's fault name a suspect, such as "Grid at offset 8". A fault may be reported after the
/// mirror has gone, so the last few notes that were destroyed are named too.
class suspect_note {
 public:
  explicit suspect_note(std::string text);
  suspect_note(suspect_note&& other) noexcept { text_.swap(other.text_); }
  suspect_note& operator=(suspect_note other) noexcept {
    text_.swap(other.text_);
    return *this;
  }
  ~suspect_note();

 private:
  std::string text_;  // empty after a move
};

/// A sentence that names the suspects of notes and of recent launches' arguments. Empty if there are none.
std::string describe_suspects();

}  // namespace ferry::detail
