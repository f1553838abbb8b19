add_subdirectory(kernels)
add_subdirectory(gpu)
add_subdirectory(unit)
add_subdirectory(bench)
