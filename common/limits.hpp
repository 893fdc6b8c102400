#pragma once

#include <cstdint>

/// The limits that more than one file enforces. docs/limits.md states them all.
namespace lightbench::limits {

inline constexpr std::uint64_t file_bytes = std::uint64_t{2} << 30;
inline constexpr std::uint64_t yaml_bytes = 8 << 20;
inline constexpr std::uint64_t table_bytes = 256 << 20;
inline constexpr int message_bytes = 256 << 20;
/// In one image file, and in all the layers of a design.
inline constexpr std::uint64_t image_values = 1 << 29;

}  // namespace lightbench::limits
