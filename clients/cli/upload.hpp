#pragma once

#include <filesystem>
#include <functional>

#include "lightbench/v1/types.pb.h"

namespace lightbench::cli {

/// Hands `call` a plan or a design. A daemon that is shared with a group reads no file for us, so `call` is repeated
/// with those that it asks for, if the files that were sent name them.
void upload(const std::filesystem::path& file, const std::function<void(const v1::Source&)>& call);

}  // namespace lightbench::cli
