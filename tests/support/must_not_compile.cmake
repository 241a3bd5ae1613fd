# Compiles a file that holds many mistakes, and checks the compiler's message for each.
#
#   cmake -DCOMMAND="compiler;flags" -DSOURCE=file -P must_not_compile.cmake
#
# The file marks each mistake with a comment `// error: text`, and that text must be in the output, on a line that is an
# error. All mistakes go in one compilation, because a compiler's start costs more than they do. With -DMISTAKES=0 the
# same file must compile, which shows that the errors come from the mistakes.

list(TRANSFORM COMMAND REPLACE "^-cuda$" -ptx OUTPUT_VARIABLE one_pass) # nvcc would read the file twice
execute_process(COMMAND ${one_pass} -DMISTAKES=0 ${SOURCE} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${SOURCE} does not compile even without its mistakes:\n${output}")
endif()

execute_process(COMMAND ${COMMAND} -DMISTAKES=1 ${SOURCE} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
string(REPLACE ";" "," output "${output}")
string(REGEX REPLACE "[][]" "|" output "${output}")
string(REGEX MATCHALL "[^\n]*error[^\n]*" errors "${output}")

file(READ ${SOURCE} source)
string(REPLACE ";" "," source "${source}")
string(REGEX REPLACE "[][]" "|" source "${source}")
string(REGEX MATCHALL "// error: [^\n]*" expectations "${source}")
if(status EQUAL 0 OR NOT expectations)
  message(FATAL_ERROR "${SOURCE} compiled, or marks no mistake")
endif()

# A text that is marked n times must be on n lines, so that each mistake is seen to give its own error.
set(missing "")
foreach(expectation IN LISTS expectations)
  string(SUBSTRING "${expectation}" 10 -1 text)
  set(found "")
  foreach(line IN LISTS errors)
    string(FIND "${line}" "${text}" position)
    if(NOT position EQUAL -1)
      set(found "${line}")
      break()
    endif()
  endforeach()
  if(found)
    list(FIND errors "${found}" index)
    list(REMOVE_AT errors ${index})
  else()
    string(APPEND missing "  ${text}\n")
  endif()
endforeach()
if(missing)
  list(JOIN errors "\n" errors)
  message(FATAL_ERROR "No error said:\n${missing}Errors that were not expected:\n${errors}")
endif()
