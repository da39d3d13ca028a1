# With the wheel installed:
#
#   rangemark sdk sdk
#   cmake -B build -DCMAKE_PREFIX_PATH=$PWD/sdk -DCMAKE_BUILD_TYPE=Release
#   cmake --build build
#   RANGEMARK=summary python main.py build
cmake_minimum_required(VERSION 3.16)
project(mixed CXX Fortran)

find_package(rangemark 0.2 REQUIRED)
find_package(OpenMP REQUIRED Fortran)

add_library(plate SHARED plate.cpp relax.f90)
target_link_libraries(plate PRIVATE rangemark::rangemark rangemark::fortran OpenMP::OpenMP_Fortran)
set_target_properties(plate PROPERTIES LINKER_LANGUAGE Fortran)

set(CARGO_TARGET "${CMAKE_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
add_custom_target(converge ALL
  COMMAND cargo build --target-dir "${CARGO_TARGET}" --profile $<IF:$<CONFIG:Release>,release,dev>
  COMMAND ${CMAKE_COMMAND} -E copy "${CARGO_TARGET}/$<IF:$<CONFIG:Release>,release,debug>/libconverge.so" "${CMAKE_BINARY_DIR}"
  WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
  VERBATIM)
