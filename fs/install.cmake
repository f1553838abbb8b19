# What `cmake --install` and the Debian package hold.
include(GNUInstallDirs)

install(TARGETS qfs)
# A build against a libfuse outside the system's folders keeps finding it.
set_target_properties(qfs PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

file(CREATE_LINK "../${CMAKE_INSTALL_BINDIR}/qfs" "${CMAKE_CURRENT_BINARY_DIR}/mount.fuse.qfs" SYMBOLIC)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/mount.fuse.qfs" TYPE SBIN)
install(FILES "${QFS_ROOT}/examples/qfs@.service" DESTINATION lib/systemd/system)
install(FILES "${QFS_ROOT}/examples/qfs.bash" RENAME qfs
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES "${QFS_ROOT}/docs/qfs.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(DIRECTORY "${QFS_ROOT}/docs/" TYPE DOC PATTERN qfs.1 EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The qfs authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Shows quantized models as plain bf16 safetensors files")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A read-only FUSE filesystem that decodes GGUF, GPTQ, AWQ, FP8, NF4 and other\nquantized models as they are read, for programs that load only bf16.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_DEPENDS fuse3)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
