#pragma once

#include <filesystem>
#include <initializer_list>

#include "common/error.hpp"

namespace lightbench {

/// Refuses a `result` that is one of the `inputs` that it is made from, under any name.
inline void refuse_overwriting(const std::filesystem::path& result,
                               std::initializer_list<std::filesystem::path> inputs) {
    for (const std::filesystem::path& input : inputs) {
        if (std::error_code missing; !std::filesystem::equivalent(input, result, missing)) continue;
        throw Error(Cause::bad_input, "the result would replace this input", "Choose another name for --out", {input});
    }
}

}  // namespace lightbench
