# Gives a project that adds this repository, by FetchContent or add_subdirectory, the static library as
# losskit::losskit. docs/linking.md is the manual.
cmake_minimum_required(VERSION 3.14...3.25)
project(losskit C)

set(LOSSKIT_TARGET "" CACHE STRING "The Rust target of losskit; if empty, it follows from the C flags")

find_program(LOSSKIT_CARGO cargo PATHS "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
mark_as_advanced(LOSSKIT_CARGO)
if(NOT LOSSKIT_CARGO)
  message(FATAL_ERROR "losskit is built by Rust's cargo, which is not on PATH. See https://rustup.rs.")
endif()

set(binding "${PROJECT_SOURCE_DIR}/bindings/c")
set(target "${LOSSKIT_TARGET}")
set(cpu "")
if(NOT target)
  include("${binding}/package/rust-target.cmake")
  losskit_derive_target(target cpu)
endif()
if(NOT target MATCHES "-none|-linux-gnu|-linux-musl")
  message(FATAL_ERROR "losskit's CMake project builds for Linux and bare metal, and ${target} is neither. "
    "${PROJECT_SOURCE_DIR}/docs/linking.md says what to run instead.")
endif()

# A DESTDIR is meant for the project's own installation, and make's job server is closed to this command.
set(environment --unset=DESTDIR --unset=MAKEFLAGS)
if(NOT DEFINED ENV{CARGO_TARGET_DIR})
  list(APPEND environment "CARGO_TARGET_DIR=${PROJECT_BINARY_DIR}/cargo")
else()
  list(APPEND environment "CARGO_TARGET_DIR=$ENV{CARGO_TARGET_DIR}")
endif()
if(cpu)
  list(APPEND environment "RUSTFLAGS=-Ctarget-cpu=${cpu} $ENV{RUSTFLAGS}")
  message(STATUS "losskit: Rust target ${target}, for ${cpu}")
else()
  message(STATUS "losskit: Rust target ${target}")
endif()

get_filename_component(rust_tools "${LOSSKIT_CARGO}" DIRECTORY)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/*.rs" "${binding}/src/*.rs")
set(archive "${PROJECT_BINARY_DIR}/installed/lib/liblosskit.a")
add_custom_command(OUTPUT "${archive}"
  COMMAND "${CMAKE_COMMAND}" -E env ${environment} "PATH=${rust_tools}:$ENV{PATH}"
    sh "${binding}/install" --target "${target}" --static "${PROJECT_BINARY_DIR}/installed"
  DEPENDS ${sources} "${PROJECT_SOURCE_DIR}/build.rs" "${PROJECT_SOURCE_DIR}/Cargo.toml"
    "${binding}/Cargo.toml" "${binding}/Cargo.lock" "${binding}/install"
  COMMENT "Building losskit for ${target}"
  USES_TERMINAL VERBATIM)
add_custom_target(losskit_archive ALL DEPENDS "${archive}")

set(system_libraries m)
if(target MATCHES "-linux-gnu")
  list(APPEND system_libraries pthread dl)
endif()
foreach(name losskit::losskit losskit::static)
  add_library(${name} STATIC IMPORTED GLOBAL)
  add_dependencies(${name} losskit_archive)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${archive}"
    INTERFACE_INCLUDE_DIRECTORIES "${binding}/include"
    INTERFACE_LINK_LIBRARIES "${system_libraries}"
    INTERFACE_LINK_OPTIONS LINKER:--gc-sections)
endforeach()
