target_sources(ferry PRIVATE
  allocations.cpp
  device_copies.cpp
  device_source.cpp
  fetch.cpp
  flaws.cpp
  guessed_words.cpp
  pointer_chains.cpp
  rule_inputs.cpp)
