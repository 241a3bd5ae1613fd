#pragma once

#include "fetch/parcel.hpp"

#include <string>
#include <unordered_map>

namespace ferry::detail {

/// Makes paths such as `Mesh.cells[3].w`. Naming many slots of one deep structure does not cost its depth each time.
class path_maker {
 public:
  std::string path_to(const slot_place& slot);
  error to_error(const fetch_flaw& found) { return {found.code, path_to(found.where), found.problem}; }

 private:
  struct lineage {
    std::size_t depth;
    slot_place head;  ///< the last slot of the path's unfolded start
  };

  const lineage& lineage_of(const parcel* block);

  std::unordered_map<const parcel*, lineage> known_;
};

}  // namespace ferry::detail
