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

set(levels scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND levels avx2 avx512)
    # Instrumented, the emulation would take a minute to compile.
    if(NOT QFS_SANITIZE)
        list(APPEND levels avx512-emulated)
        include(CheckIncludeFile)
        check_include_file(simde/x86/f16c.h QFS_HAS_SIMDE)
    endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND levels neon)
endif()

if(QFS_HAS_SIMDE AND NOT QFS_SANITIZE)
    add_library(avx512_emulated OBJECT "${QFS_ROOT}/codec/kernel/isa/avx512.c")
    target_include_directories(avx512_emulated PRIVATE emulated)
    target_compile_definitions(avx512_emulated PRIVATE qfs_kernels_avx512=kernels_avx512_emulated)
    # The instructions wrap around, and SIMDe writes them as signed sums.
    target_compile_options(avx512_emulated PRIVATE -O0 -fwrapv -Wno-psabi)
    target_link_libraries(check_kernels PRIVATE avx512_emulated)
    target_compile_definitions(check_kernels PRIVATE HAS_SIMDE)
endif()

foreach(level IN LISTS levels)
    add_test(NAME kernels_${level} COMMAND check_kernels ${level})
    set_tests_properties(kernels_${level} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
