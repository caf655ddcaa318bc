# Finds what sgdref needs, for its own build and for find_package(sgdref). If anything is absent, one message names it.
set(sgdref_absent "")

# sgdref_find(<name> <header> <library or ""> <Debian package>) defines the target sgdref::<name>.
macro(sgdref_find name header library package)
  find_path(SGDREF_${name}_INCLUDE ${header})
  set(sgdref_link "")
  if(NOT "${library}" STREQUAL "")
    find_library(SGDREF_${name}_LIBRARY ${library})
    set(sgdref_link "${SGDREF_${name}_LIBRARY}")
  endif()
  if(NOT SGDREF_${name}_INCLUDE OR sgdref_link MATCHES "NOTFOUND$")
    list(APPEND sgdref_absent ${package})
  elseif(NOT TARGET sgdref::${name})
    add_library(sgdref::${name} INTERFACE IMPORTED)
    set_target_properties(sgdref::${name} PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES "${SGDREF_${name}_INCLUDE}" INTERFACE_LINK_LIBRARIES "${sgdref_link}")
  endif()
endmacro()

find_package(Threads REQUIRED)
sgdref_find(gmp gmp.h gmp libgmp-dev)
sgdref_find(mpfr mpfr.h mpfr libmpfr-dev)
sgdref_find(mpfi mpfi.h mpfi libmpfi-dev)
sgdref_find(fmt fmt/core.h fmt libfmt-dev)
sgdref_find(zip zip.h zip libzip-dev)
sgdref_find(deflate libdeflate.h deflate libdeflate-dev)
sgdref_find(hwy hwy/highway.h hwy libhwy-dev)
sgdref_find(json nlohmann/json.hpp "" nlohmann-json3-dev)
sgdref_find(boost boost/math/quadrature/gauss.hpp "" libboost-dev)
if(NOT sgdref_installed)
  sgdref_find(cli11 CLI/CLI.hpp "" libcli11-dev)
  sgdref_find(eigen eigen3/Eigen/Core "" libeigen3-dev)
endif()

if(sgdref_absent)
  list(JOIN sgdref_absent " " sgdref_absent)
  message(FATAL_ERROR "sgdref needs libraries that were not found. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${sgdref_absent}\n"
                      "Without root, create the conda environment of environment.yml.")
endif()
