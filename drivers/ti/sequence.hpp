#pragma once

#include "common/yaml.hpp"
#include "drivers/ti/dlpc900_codec.hpp"
#include "drivers/ti/image_codec.hpp"
#include "drivers/triggering.hpp"

namespace lightbench::drivers::dlpc900 {

inline constexpr std::size_t most_patterns = 400;

struct Mirrors {
    std::string model;
    Shape shape;
    int controllers = 1;  ///< Each has an equal share of the columns.
};

/// Patterns and their timing, ready to upload.
struct Sequence {
    std::vector<Entry> entries;
    std::vector<std::vector<std::string>> images;  ///< For each 24 patterns, an image for each controller.
};

/// One pattern, held until something else is shown.
Sequence still(const Plane& pattern, const Mirrors& mirrors);

/// The trigger outputs rise this long after a pattern begins, so that a frame which begins a little early still has it.
inline constexpr int trigger_delay_us = 100;

/// For each 24 patterns, an image for each controller.
std::vector<std::vector<std::string>> images_of(std::span<const PlacedPattern> patterns, const Mirrors& mirrors);
Sequence triggering(const PatternSequence& sequence, const Mirrors& mirrors);

/// The `sequence` of a bench file.
class SequenceFiles {
public:
    explicit SequenceFiles(const yaml::Node& options);
    /// Heavy: it decodes every file.
    Sequence encode(const Mirrors& mirrors) const;

private:
    Place place_;
    std::vector<File> files_;
    Entry timing_;
};

}  // namespace lightbench::drivers::dlpc900
