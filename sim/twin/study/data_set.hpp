#pragma once

#include <optional>
#include <vector>

#include "common/array_file.hpp"
#include "common/yaml.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::twin {

/// Which images to take from a file or folder, and how.
struct DataSource {
    /// IDX, NPY or TIFF, or a folder of pictures. Folders within it are classes, numbered in the order of their names.
    std::filesystem::path images;
    std::filesystem::path labels;  ///< Optional: IDX or NPY.
    int first = 0;
    std::optional<int> count;
    std::vector<int> classes;          ///< If any, only these labels are kept, and renumbered in this order.
    std::optional<Fraction> binarize;  ///< Pixels from this brightness on become white, and the rest black.
    int stride = 1;                    ///< Of the `count`, only each so-manyth is taken.
};

struct DataSet {
    std::vector<Field> amplitudes;
    std::vector<int> labels;   ///< Empty if there are none.
    std::vector<int> numbers;  ///< Of each image in its source, from 0.
};

/// The images of a file, with white as 1.
Stack<std::complex<float>> read_inputs(const File& file);

/// From a map that may also have the `other_keys`.
DataSource read_data_source(const yaml::Node& node, std::vector<std::string> other_keys);

/// White becomes 1. Images of another size but the input's proportions are resampled by area.
DataSet load_data(const DataSource& source, const InputPlane& input, const FileSet& files = {},
                  const Place& cited_at = {});

/// Refuses labels that are missing, or are not among so many `classes`. A single class needs none.
void check_labels(const DataSet& data, int classes);

/// The intensity of an object, on the output's pixels: what a perfect imager would show.
Image ideal_image(const Design& design, const Field& amplitude);

}  // namespace lightbench::twin
