# Also a project of its own, which needs no library: for cross builds and for other machines.
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET qfs_kernel)
    project(qfs_kernel_tests LANGUAGES C)
    include(../../codec/kernel/settings.cmake)
    add_subdirectory(../../codec/kernel kernel)
    enable_testing()
endif()

add_library(kernel_harness STATIC harness.c)
target_link_libraries(kernel_harness PUBLIC qfs_kernel)

add_executable(check_kernels check.c)
target_link_libraries(check_kernels PRIVATE kernel_harness)
add_test(NAME kernels COMMAND check_kernels)
