target_sources(ferry PRIVATE
  copy_on_device.cpp
  engine.cpp
  gather.cpp
  job.cpp
  differences.cpp
  route.cpp
  scan_pipeline.cpp
  slice_copy.cpp)
