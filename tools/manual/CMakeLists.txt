# Installs the command's manual page and its completion for three shells.
set(data ${CMAKE_INSTALL_DATADIR})
install(FILES shells/zcopy.bash DESTINATION ${data}/bash-completion/completions RENAME zcopy)
install(FILES shells/zcopy.fish DESTINATION ${data}/fish/vendor_completions.d)
set(ZCOPY_ZSH_COMPLETION_DIR ${data}/zsh/site-functions CACHE STRING "Where zsh's completion goes")
install(FILES shells/zcopy.zsh DESTINATION ${ZCOPY_ZSH_COMPLETION_DIR} RENAME _zcopy)

# The page comes from running the command, which a cross build cannot do.
if(NOT CMAKE_CROSSCOMPILING)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/zcopy.1)
  add_custom_command(OUTPUT ${page}
    COMMAND ${CMAKE_COMMAND} -DZCOPY=$<TARGET_FILE:zcopy_command> -DVERSION=${PROJECT_VERSION}
            -DOUTPUT=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/WritePage.cmake
    DEPENDS zcopy_command WritePage.cmake zcopy.1.in VERBATIM)
  add_custom_target(zcopy_man_page ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
