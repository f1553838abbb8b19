add_executable(bench_kernels kernels.c)
target_link_libraries(bench_kernels PRIVATE kernel_harness ${CMAKE_DL_LIBS})

add_executable(bench_constant constant.c)
target_link_libraries(bench_constant PRIVATE PkgConfig::FUSE)
target_compile_definitions(bench_constant PRIVATE FUSE_USE_VERSION=35)
