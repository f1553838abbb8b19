qfs_product_folder()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS base/*.c container/*.c tensor/*.c scheme/*.c model/*.c view/*.c)
add_library(qfs_codec STATIC ${sources})
target_link_libraries(qfs_codec PUBLIC qfs_kernel PkgConfig::GLIB PkgConfig::CJSON PRIVATE PkgConfig::XXHASH)
