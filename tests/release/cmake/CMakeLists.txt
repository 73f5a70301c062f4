# The ways in which a CMake project links the allocator; distcheck builds them.

cmake_minimum_required(VERSION 3.15)
project(user CXX)
add_link_options(LINKER:--as-needed)

find_package(ebbmalloc 1.0 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(EBB REQUIRED IMPORTED_TARGET ebbmalloc)

function(program name source)
  file(WRITE ${CMAKE_BINARY_DIR}/${name}.cc "${source}")
  add_executable(${name} ${CMAKE_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} ${ARGN})
endfunction()

# It names nothing of the allocator's, so a linker would leave that out.
set(indirect "#include <ebbmalloc.h>\n#include <string.h>
char *p; int main(int, char **argv) { p = strdup(argv[0]); }")
program(by_package "${indirect}" ebbmalloc::ebbmalloc)
program(by_static_package "${indirect}" ebbmalloc::static)
program(by_pkg_config "${indirect}" PkgConfig::EBB)

# This variable holds no flags.
link_directories(${EBB_LIBRARY_DIRS})
program(by_variable "int *p; int main() { p = new int; }" ${EBB_LIBRARIES})
