# Takes losskit as a user's project does: from the git URL in REPOSITORY, or else as a subdirectory.
cmake_minimum_required(VERSION 3.14)
project(takes_losskit C)

add_compile_options(${OPTIONS})
if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(losskit GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(losskit)
else()
  add_subdirectory(../../../.. losskit EXCLUDE_FROM_ALL)
endif()

add_executable(example ../../example/example.c ${BOARD})
target_link_libraries(example losskit::losskit)

if(SUITE)
  add_executable(suite ${SUITE} ${BOARD})
  target_link_libraries(suite losskit::static)
endif()
