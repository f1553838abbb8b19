qfs_product_folder()

# Everything that works without FUSE.
file(GLOB store_sources CONFIGURE_DEPENDS ahead/*.c catalog/*.c compare/*.c memory/*.c output/*.c quantize/*.c read/*.c
     supervisor/*.c tree/*.c tree/*/*.c)
add_library(qfs_store STATIC ${store_sources})
target_link_libraries(qfs_store PUBLIC qfs_codec qfs_encode qfs_cache qfs_gpu PRIVATE PkgConfig::XXHASH)

file(GLOB program_sources CONFIGURE_DEPENDS pin/*.c schedule/*.c fuse/*.c cli/*.c cli/*/*.c)
add_executable(qfs ${program_sources})
target_link_libraries(qfs PRIVATE qfs_store PkgConfig::FUSE)
target_compile_definitions(qfs PRIVATE FUSE_USE_VERSION=35 QFS_VERSION="${PROJECT_VERSION}"
                           QFS_HAS_CUDA=$<BOOL:$<TARGET_PROPERTY:qfs_gpu,QFS_HAS_CUDA>>)
set_target_properties(qfs PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

include(install.cmake)
