cmake_minimum_required(VERSION 3.13)
project(losskit_example C)

find_package(losskit 0.1 REQUIRED)

add_executable(example example.c)
target_link_libraries(example losskit::losskit)

add_executable(example_static example.c)
target_link_libraries(example_static losskit::static)
