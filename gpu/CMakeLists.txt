qfs_product_folder()

add_library(qfs_gpu STATIC gpu.c)
target_link_libraries(qfs_gpu PUBLIC qfs_kernel Threads::Threads)
