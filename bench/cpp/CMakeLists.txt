add_executable(latency latency.cpp)
target_link_libraries(latency PRIVATE kerneltd::kerneltd)

# Linking OpenBLAS first makes it the BLAS behind dlib's matrix products.
find_path(DLIB_INCLUDE_DIR dlib/svm/krls.h)
find_library(OPENBLAS_LIBRARY openblas)
find_library(DLIB_LIBRARY dlib)
if(DLIB_INCLUDE_DIR AND DLIB_LIBRARY AND OPENBLAS_LIBRARY)
  add_executable(dlib_krls dlib_krls.cpp)
  target_compile_features(dlib_krls PRIVATE cxx_std_17)
  target_include_directories(dlib_krls SYSTEM PRIVATE ${DLIB_INCLUDE_DIR})
  target_link_libraries(dlib_krls PRIVATE ${OPENBLAS_LIBRARY} ${DLIB_LIBRARY})
endif()
