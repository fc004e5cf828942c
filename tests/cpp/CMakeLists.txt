option(KERNELTD_FUZZ "Build the loader's fuzzer, which needs Clang, in place of the tests" OFF)
set(KERNELTD_TEST_PYTHON "" CACHE FILEPATH "A Python with kerneltd, to read what the tests write")

add_compile_definitions(KERNELTD_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

if(KERNELTD_FUZZ)
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_executable(fuzz_loader fuzz_loader.cpp)
  target_link_libraries(fuzz_loader PRIVATE kerneltd::kerneltd)
  target_compile_options(fuzz_loader PRIVATE ${sanitizers} -O1 -gline-tables-only -UNDEBUG
    -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/fuzz_ignorelist.txt)
  target_link_options(fuzz_loader PRIVATE ${sanitizers})
  add_test(NAME fuzz_loader COMMAND fuzz_loader -seed=1 -runs=5000 -timeout=60 corpus)
  return()
endif()

find_package(doctest CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS test_*.cpp)
add_executable(core_tests main.cpp ${sources})
target_link_libraries(core_tests PRIVATE kerneltd::kerneltd doctest::doctest)
# Every source instantiates the same Eigen templates, so one unit compiles far faster than many.
set_target_properties(core_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_test(NAME core_tests COMMAND core_tests)
set_tests_properties(core_tests PROPERTIES FIXTURES_SETUP written_models)

if(KERNELTD_TEST_PYTHON)
  add_test(NAME back_to_python
    COMMAND ${KERNELTD_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/back_to_python.py)
  set_tests_properties(back_to_python PROPERTIES FIXTURES_REQUIRED written_models)
endif()
