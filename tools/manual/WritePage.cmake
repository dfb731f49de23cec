# Writes the manual page to OUTPUT: zcopy.1.in, around what the program ZCOPY says of its options.
execute_process(COMMAND ${ZCOPY} --manual OUTPUT_VARIABLE reference OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
string(TIMESTAMP date %Y-%m-%d UTC)
file(READ ${CMAKE_CURRENT_LIST_DIR}/zcopy.1.in template)
string(CONFIGURE "${template}" page @ONLY)
file(WRITE ${OUTPUT} "${page}")
