target_sources(ferry PRIVATE
  handle.cpp
  history_check.cpp
  image.cpp
  part.cpp
  pull_transaction.cpp
  report.cpp
  slot_translator.cpp
  snapshot.cpp
  summary.cpp
  transfer_history.cpp
  whole.cpp)
