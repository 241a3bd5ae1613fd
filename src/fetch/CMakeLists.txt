target_sources(ferry PRIVATE
  allocations.cpp
  device_copies.cpp
  device_source.cpp
  fetch.cpp
  flaws.cpp
  pointer_chains.cpp
  rule_inputs.cpp)
