# Sets the two variables that are named to the Rust target which suits this directory's C compiler and
# flags, and to a CPU for `-Ctarget-cpu` or nothing. The compiler is asked, so no flag is parsed here.
function(losskit_derive_target target_variable cpu_variable)
  # An imported target carries the options of add_compile_options, generator expressions included.
  get_directory_property(options COMPILE_OPTIONS)
  add_library(losskit_directory_options INTERFACE IMPORTED)
  # With link-time optimization the object would not hold its strings as text.
  set_property(TARGET losskit_directory_options PROPERTY INTERFACE_COMPILE_OPTIONS ${options} -fno-lto)

  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  set(CMAKE_TRY_COMPILE_CONFIGURATION "${CMAKE_BUILD_TYPE}")
  set(probe "${PROJECT_BINARY_DIR}/rust_target.a")
  try_compile(LOSSKIT_PROBE_COMPILES "${PROJECT_BINARY_DIR}/probe" "${PROJECT_SOURCE_DIR}/bindings/c/package/rust_target.c"
    LINK_LIBRARIES losskit_directory_options COPY_FILE "${probe}" OUTPUT_VARIABLE log)
  set(advice "Name one with -DLOSSKIT_TARGET=, as ${PROJECT_SOURCE_DIR}/docs/linking.md explains.")
  if(NOT LOSSKIT_PROBE_COMPILES)
    message(FATAL_ERROR "losskit cannot ask the C compiler for a Rust target. ${advice}\n${log}")
  endif()

  file(STRINGS "${probe}" answer REGEX "rust-target\\[")
  if(NOT answer MATCHES "rust-target\\[([^,]+),([a-z0-9-]*)\\]")
    string(JOIN " " command "${CMAKE_C_COMPILER}" ${CMAKE_C_FLAGS} ${options})
    message(FATAL_ERROR "losskit knows no Rust target for `${command}`. ${advice} "
      "It sees the flags of CMAKE_C_FLAGS, and of add_compile_options before it is added, but not those of one target.")
  endif()
  set(${target_variable} "${CMAKE_MATCH_1}" PARENT_SCOPE)
  set(${cpu_variable} "${CMAKE_MATCH_2}" PARENT_SCOPE)
endfunction()
