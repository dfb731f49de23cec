# CPack runs this on the staged files, before it packs them.
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)

# Debian wants changelogs and manual pages compressed.
execute_process(COMMAND gzip --best --no-name doc/zcopy/changelog doc/zcopy/changelog.Debian
                        man/man1/zcopy.1
                WORKING_DIRECTORY ${usr}/share COMMAND_ERROR_IS_FATAL ANY)

# Folders would otherwise have the modes that the packager's umask gave them.
execute_process(COMMAND chmod -R u=rwX,go=rX ${usr} COMMAND_ERROR_IS_FATAL ANY)
