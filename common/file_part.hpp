#pragma once

#include <filesystem>
#include <string>

// Wherever an image is named, a colon may follow the file's name, and then what to take from the file:
// "layers.mat:second", "cells.tif:channel=2" or "dump.raw:rows=480:columns=640:packing=mipi10".
// `FileSet::open` keeps the whole file once. The `File` that it gives for a part has the full name and no bytes.
namespace lightbench {

/// The name without its part, if it has one.
std::string whole_file(const std::string& name);

/// What follows the colon. Empty for a whole file.
std::string part_of(const std::string& name);

}  // namespace lightbench
