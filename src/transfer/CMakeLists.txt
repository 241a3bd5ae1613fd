target_sources(ferry PRIVATE
  engine.cpp
  gather.cpp
  job.cpp
  nonzero.cpp
  route.cpp
  slice_copy.cpp)
