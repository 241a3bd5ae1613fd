target_sources(ferry PRIVATE
  specimen_room.cpp
  unlisted_table.cpp)
