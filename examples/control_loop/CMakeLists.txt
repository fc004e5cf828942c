cmake_minimum_required(VERSION 3.21)
project(control_loop LANGUAGES CXX)

set(KERNELTD_CHECKOUT "" CACHE PATH "A checkout of kerneltd to use in place of an installed one")
if(KERNELTD_CHECKOUT)
  add_subdirectory(${KERNELTD_CHECKOUT} kerneltd)
else()
  find_package(kerneltd REQUIRED)
endif()

add_executable(control_loop main.cpp)
target_link_libraries(control_loop PRIVATE kerneltd::kerneltd)
add_executable(drive drive.cpp)
target_link_libraries(drive PRIVATE kerneltd::kerneltd)
