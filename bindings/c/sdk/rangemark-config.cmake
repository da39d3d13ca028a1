# find_package(rangemark) gives two targets:
#   rangemark::rangemark   the header, for C and C++
#   rangemark::fortran     the module, compiled with this project; Fortran must be enabled first
get_filename_component(_rangemark_include "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)

if(NOT TARGET rangemark::rangemark)
  add_library(rangemark::rangemark INTERFACE IMPORTED)
  target_include_directories(rangemark::rangemark INTERFACE "${_rangemark_include}")
  target_link_libraries(rangemark::rangemark INTERFACE ${CMAKE_DL_LIBS})
endif()

if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET rangemark::fortran)
  add_library(rangemark_fortran STATIC EXCLUDE_FROM_ALL "${_rangemark_include}/rangemark.F90")
  set_target_properties(rangemark_fortran PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/rangemark-module")
  target_include_directories(rangemark_fortran INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/rangemark-module")
  target_link_libraries(rangemark_fortran PUBLIC ${CMAKE_DL_LIBS})
  add_library(rangemark::fortran ALIAS rangemark_fortran)
endif()

unset(_rangemark_include)
