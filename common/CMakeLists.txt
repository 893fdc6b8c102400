lightbench_library(lightbench_common PUBLIC fmt::fmt Threads::Threads PRIVATE yaml-cpp)
