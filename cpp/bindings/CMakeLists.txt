find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# One module an instruction set: in a single binary the linker would pick one copy of each of
# Eigen's inline functions, and older processors would crash on it.
set(isas baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT MSVC
    AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  include(CheckCXXCompilerFlag)
  foreach(isa v3 v4)
    check_cxx_compiler_flag(-march=x86-64-${isa} has_${isa})
    if(has_${isa})
      list(APPEND isas ${isa})
    endif()
  endforeach()
endif()
set(KERNELTD_ISAS "${isas}" CACHE STRING "Instruction sets to build a module for")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(isa IN LISTS KERNELTD_ISAS)
  set(module _core_${isa})
  pybind11_add_module(${module} NO_EXTRAS ${sources})
  target_link_libraries(${module} PRIVATE kerneltd::kerneltd)
  target_compile_definitions(${module} PRIVATE KERNELTD_MODULE=${module}
    KERNELTD_VERSION="${PROJECT_VERSION}")
  # Every source instantiates the same Eigen templates, so one unit compiles far faster than many.
  set_target_properties(${module} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  if(NOT isa STREQUAL baseline)
    target_compile_options(${module} PRIVATE -march=x86-64-${isa})
  endif()
  if(isa STREQUAL v4 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC's own AVX-512 headers set off these warnings (GCC bug 105593).
    target_compile_options(${module} PRIVATE -Wno-maybe-uninitialized -Wno-uninitialized)
  endif()
  install(TARGETS ${module} DESTINATION kerneltd)
endforeach()
