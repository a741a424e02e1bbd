# For tests that run a compiler or Python.

# The compilers are called directly: several builds cannot share one folder, and a check of the syntax alone takes half
# as long. `nvcc` leaves it to the test how llmkit is included.
set(library "${PROJECT_SOURCE_DIR}/include")
set(cxx "${CMAKE_CXX_COMPILER}" -std=c++20 "-I${library}")
foreach(dir IN LISTS CUDAToolkit_INCLUDE_DIRS)
  list(APPEND cxx -isystem "${dir}/cccl" -isystem "${dir}")
endforeach()
set(check_syntax ${cxx} -fsyntax-only -x c++)

set(nvcc "${CMAKE_CUDA_COMPILER}" -std=c++20 --ptx)
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND nvcc -ccbin "${CMAKE_CUDA_HOST_COMPILER}")
endif()

# Give a test that uses `python` the SKIP_RETURN_CODE 77.
find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  set(python "${Python3_EXECUTABLE}" -B)
else()
  set(python sh -c "echo 'skipped: there is no Python 3.11' && exit 77")
endif()
