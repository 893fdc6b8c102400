#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/descriptor.hpp"

namespace lightbench {

/// One of our programs, which lie side by side.
std::filesystem::path sibling_program(const std::string& name);

/// Starts a program in a session of its own, so that Ctrl-C does not reach it. `descriptors` maps its descriptors to
/// ours; it also inherits the standard three.
int spawn(const std::filesystem::path& program, std::vector<std::string> arguments,
          const std::map<int, int>& descriptors);

/// Waits for the process to end. True if it exited with 0.
bool succeeded(int process);

/// A connected pair of stream sockets. Unlike a pipe's, writing to one can be kept from raising SIGPIPE.
std::pair<Descriptor, Descriptor> socket_pair();

/// Reads until the other end closes or, if one is given, the text ends with `until`.
std::string read_text(const Descriptor& from, std::string_view until = {});

}  // namespace lightbench
