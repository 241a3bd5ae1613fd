target_sources(ferry PRIVATE
  device_copies.cpp
  engine.cpp
  gather.cpp
  job.cpp
  nonzero.cpp
  route.cpp
  slice_copy.cpp)
