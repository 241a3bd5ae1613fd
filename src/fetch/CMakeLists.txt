target_sources(ferry PRIVATE
  allocations.cpp
  device_copies.cpp
  device_source.cpp
  fetch.cpp
  flaws.cpp
  rule_inputs.cpp)
