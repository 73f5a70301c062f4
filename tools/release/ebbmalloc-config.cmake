# Targets: ebbmalloc::ebbmalloc, the shared library, and ebbmalloc::static.

if(TARGET ebbmalloc::ebbmalloc)
  return()
endif()

get_filename_component(_ebbmalloc_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
get_filename_component(_ebbmalloc_include "${_ebbmalloc_prefix}/include"
  ABSOLUTE BASE_DIR "${_ebbmalloc_lib}")

# The link options keep the allocator in a program that never names malloc.
add_library(ebbmalloc::ebbmalloc SHARED IMPORTED)
set_target_properties(ebbmalloc::ebbmalloc PROPERTIES
  IMPORTED_LOCATION "${_ebbmalloc_lib}/libebbmalloc.so"
  IMPORTED_SONAME libebbmalloc.so
  INTERFACE_INCLUDE_DIRECTORIES "${_ebbmalloc_include}"
  INTERFACE_LINK_OPTIONS
    "LINKER:--push-state,--no-as-needed,${_ebbmalloc_lib}/libebbmalloc.so,--pop-state")

add_library(ebbmalloc::static STATIC IMPORTED)
set_target_properties(ebbmalloc::static PROPERTIES
  IMPORTED_LOCATION "${_ebbmalloc_lib}/libebbmalloc.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_ebbmalloc_include}"
  INTERFACE_LINK_LIBRARIES -pthread
  INTERFACE_LINK_OPTIONS "LINKER:--undefined=malloc")
