cmake_minimum_required(VERSION 3.21)
file(STRINGS pyproject.toml kerneltd_version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" kerneltd_version "${kerneltd_version}")
project(kerneltd VERSION ${kerneltd_version} LANGUAGES CXX)

option(KERNELTD_BUILD_PYTHON "Build the Python extension modules" OFF)
option(KERNELTD_BUILD_TESTS "Build the C++ tests, fuzzer and example" OFF)
option(KERNELTD_BUILD_BENCH "Build the C++ benchmark" OFF)
option(KERNELTD_WERROR "Treat warnings in this project's own targets as errors" OFF)

if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
endif()
find_package(Threads REQUIRED)
include(GNUInstallDirs)

add_library(kerneltd INTERFACE)
add_library(kerneltd::kerneltd ALIAS kerneltd)
target_compile_features(kerneltd INTERFACE cxx_std_17)
target_include_directories(kerneltd INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(kerneltd INTERFACE Eigen3::Eigen Threads::Threads)

if(PROJECT_IS_TOP_LEVEL AND NOT MSVC)
  add_compile_options(-Wall -Wextra $<$<BOOL:${KERNELTD_WERROR}>:-Werror>)
endif()

if(KERNELTD_BUILD_PYTHON)
  add_subdirectory(cpp/bindings)
  install(DIRECTORY cpp/include/kerneltd DESTINATION kerneltd/include)
else()
  include(CMakePackageConfigHelpers)
  set(config_dir ${CMAKE_INSTALL_DATADIR}/cmake/kerneltd)
  write_basic_package_version_file(kerneltdConfigVersion.cmake
    COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
  install(DIRECTORY cpp/include/kerneltd TYPE INCLUDE)
  install(TARGETS kerneltd EXPORT kerneltdTargets)
  install(EXPORT kerneltdTargets NAMESPACE kerneltd:: DESTINATION ${config_dir})
  install(FILES cpp/kerneltdConfig.cmake ${PROJECT_BINARY_DIR}/kerneltdConfigVersion.cmake
    DESTINATION ${config_dir})
endif()

if(KERNELTD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
if(KERNELTD_BUILD_BENCH)
  add_subdirectory(bench/cpp)
endif()
