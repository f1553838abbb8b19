add_subdirectory(kernels)
add_subdirectory(gpu)
add_subdirectory(unit)
add_subdirectory(bench)

# pytest compiles this itself. Naming it here gives clang-tidy its flags.
add_library(faults OBJECT EXCLUDE_FROM_ALL mount/faults.c)
