target_sources(ferry PRIVATE
  layout_error.cpp
  specimen_room.cpp
  unlisted_table.cpp
  vtables.cpp)
