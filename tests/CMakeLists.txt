add_subdirectory(kernels)
add_subdirectory(gpu)
add_subdirectory(unit)
add_subdirectory(bench)

# pytest compiles these itself. Naming them here gives clang-tidy their flags.
add_library(test_helpers OBJECT EXCLUDE_FROM_ALL mount/faults.c mount/hanging_store.c mount/remote_store.c)
target_link_libraries(test_helpers PRIVATE PkgConfig::FUSE)
