#pragma once

#include "common/yaml.hpp"
#include "drivers/ti/dlpc900_codec.hpp"
#include "drivers/ti/image_codec.hpp"

namespace lightbench::drivers::dlpc900 {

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
