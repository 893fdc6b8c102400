#pragma once

#include <algorithm>
#include <optional>

#include "common/array.hpp"
#include "tests/support.hpp"

namespace lightbench::calibration {

/// A file of public measurements, if their folder has been named.
inline std::optional<std::filesystem::path> test_data(const std::string& name) {
    const char* folder = std::getenv("LIGHTBENCH_TEST_DATA");
    return folder != nullptr ? std::optional(std::filesystem::path(folder) / name) : std::nullopt;
}

inline RawImage raw_from(const Image& image) {
    RawImage raw(image.shape());
    std::ranges::copy(image.values(), raw.data());
    return raw;
}

}  // namespace lightbench::calibration
