#include "calibration/reduction/colour.hpp"

#include <fmt/format.h>

#include <opencv2/core.hpp>

#include "common/table.hpp"
#include "common/text.hpp"

namespace lightbench::calibration {
namespace {

constexpr double worst_condition = 20;

cv::Mat_<double> as_columns(std::span<const Planes> responses) {
    cv::Mat_<double> matrix(4, static_cast<int>(responses.size()));
    for (int line = 0; line < matrix.cols; ++line) {
        for (int plane = 0; plane < 4; ++plane) matrix(plane, line) = responses[line][plane];
    }
    return matrix;
}

/// The output channel that a label such as "R" or "green" names.
std::optional<std::size_t> channel_named(std::string_view label) {
    const std::string name = lowered(label);
    const std::array<std::string_view, 3> names{"red", "green", "blue"};
    for (std::size_t channel = 0; channel < names.size(); ++channel) {
        if (name == names[channel] || name == names[channel].substr(0, 1)) return channel;
    }
    return std::nullopt;
}

/// Each plane's headings in W: ours, and those that camera makers use.
const std::array<std::vector<std::string>, 4> plane_headings{
    {{"R", "Red"}, {"G1", "Gr", "Green1", "Green_1"}, {"G2", "Gb", "Green2", "Green_2"}, {"B", "Blue"}}};

std::size_t column_of(const Table& table, std::size_t plane) {
    for (const std::string& heading : plane_headings.at(plane)) {
        if (const auto found = table.find_column(heading)) return *found;
    }
    return table.column(plane_names.at(plane));
}

/// The column that labels W's rows: any with a channel's name, or else words in the first. Row numbers are no labels.
std::optional<std::size_t> label_column(const Table& table) {
    if (table.rows() == 0) return std::nullopt;
    for (std::size_t column = 0; column < table.columns().size(); ++column) {
        if (channel_named(table.text(0, column))) return column;
    }
    const bool has_spare_column = table.columns().size() > plane_names.size();
    return has_spare_column && !table.text(0, 0).empty() && !parse_number(table.spelt_out(0, 0))
               ? std::optional<std::size_t>(0)
               : std::nullopt;
}

}  // namespace

Planes plane_means(const Image& image, Mosaic mosaic) {
    Planes sums{};
    const Shape even{image.rows() & ~1, image.columns() & ~1};
    for (int y = 0; y < even.rows; ++y) {
        for (int x = 0; x < even.columns; ++x) sums[plane_at(mosaic, y, x)] += image(y, x);
    }
    for (double& sum : sums) sum *= 4.0 / static_cast<double>(even.size());
    return sums;
}

Image evening_gains(const Image& flat, Mosaic mosaic) {
    Planes means = plane_means(flat, mosaic);
    if (mosaic == Mosaic::mono) means.fill((means[0] + means[1] + means[2] + means[3]) / 4);
    Image gains(flat.shape());
    for (int y = 0; y < flat.rows(); ++y) {
        for (int x = 0; x < flat.columns(); ++x)
            gains(y, x) = static_cast<float>(means[plane_at(mosaic, y, x)]) / flat(y, x);
    }
    return gains;
}

double condition_number(std::span<const Planes> responses) {
    if (responses.size() > 4) return std::numeric_limits<double>::infinity();
    const cv::Mat_<double> matrix = as_columns(responses);
    for (int line = 0; line < matrix.cols; ++line) cv::normalize(matrix.col(line), matrix.col(line));
    cv::Mat_<double> singular;
    cv::SVD::compute(matrix, singular);
    return singular(0) / singular(singular.rows - 1);
}

bool can_unmix(std::span<const Planes> responses) { return condition_number(responses) <= worst_condition; }

ColourMatrix unmixing_matrix(std::span<const Planes> responses, std::span<const Length> lines) {
    if (!can_unmix(responses)) {
        throw Error(
            Cause::calibration,
            fmt::format(
                "the sensor cannot tell the lines {} apart: the condition number is {:.3g}, and the limit is {}",
                listed(lines), condition_number(responses), worst_condition),
            "Light them one at a time, or choose up to three lines that lie further apart");
    }
    cv::Mat_<double> inverse;
    cv::invert(as_columns(responses), inverse, cv::DECOMP_SVD);
    ColourMatrix matrix(responses.size());
    for (int line = 0; line < inverse.rows; ++line) std::copy_n(inverse[line], 4, matrix[line].begin());
    return matrix;
}

ColourMatrix read_colour_matrix(const File& file) {
    std::vector<std::string> headings;
    for (const auto& each : plane_headings) headings.insert(headings.end(), each.begin(), each.end());
    const Table table = Table::read_numbers(file, headings);
    const std::optional<std::size_t> labels = label_column(table);
    const bool has_header =
        std::ranges::any_of(table.columns(), [](const auto& column) { return !column.name.empty(); });
    const std::size_t first = labels ? 1 : 0;
    if (table.rows() != 3 || (!has_header && table.columns().size() != first + 4)) {
        throw Error(Cause::bad_input,
                    fmt::format("W has {} rows and {} columns", table.rows(), table.columns().size() - first),
                    "Give it the three rows R, G, B and the four columns R, G1, G2, B", {file.path()});
    }
    ColourMatrix matrix(3);
    std::array<bool, 3> seen{};
    for (std::size_t row = 0; row < 3; ++row) {
        const auto channel = labels ? channel_named(table.text(row, *labels)) : row;
        if (!channel || std::exchange(seen.at(*channel), true)) {
            throw Error(Cause::bad_input,
                        fmt::format("the label '{}' is unknown or repeated", table.text(row, labels.value_or(0))),
                        "Label the rows R, G and B", table.place(row));
        }
        for (std::size_t plane = 0; plane < 4; ++plane) {
            const std::size_t column = has_header ? column_of(table, plane) : first + plane;
            matrix[*channel][plane] = table.si(row, column, Dimension::number);
        }
    }
    return matrix;
}

Subject colour_subject(Length wavelength) {
    return {"colour", lightbench::to_string(std::round(wavelength / 0.1_nm) * 0.1_nm)};
}

std::vector<Planes> responses_to(std::span<const Length> lines, Mosaic mosaic, const Records& records) {
    if (mosaic == Mosaic::mono) {
        if (lines.size() == 1) return {{1, 1, 1, 1}};
        throw Error(Cause::calibration, "a monochrome sensor cannot tell the lines " + listed(lines) + " apart",
                    "Light them one at a time");
    }
    std::vector<Planes> responses;
    for (const Length line : lines) {
        const Record& record = require(records, colour_subject(line));
        Planes& response = responses.emplace_back();
        for (std::size_t plane = 0; plane < 4; ++plane) response[plane] = record.values.at(plane_names[plane]);
    }
    return responses;
}

std::string listed(std::span<const Length> lines) {
    std::string text;
    for (const Length line : lines) text += (text.empty() ? "" : ", ") + colour_subject(line).key;
    return text;
}

}  // namespace lightbench::calibration
