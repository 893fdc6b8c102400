#pragma once

#include <array>
#include <span>
#include <vector>

#include "calibration/record.hpp"
#include "common/files.hpp"
#include "common/sensor.hpp"

namespace lightbench::calibration {

/// A value for each Bayer plane: R, G1, G2, B. G1 is the green on red's row.
using Planes = std::array<double, 4>;
inline constexpr std::array plane_names{"R", "G1", "G2", "B"};

/// W: for each output channel, the weight of each plane.
using ColourMatrix = std::vector<Planes>;

/// The plane that the pixel at (y, x) belongs to.
constexpr int plane_at(Mosaic mosaic, int y, int x) { return (2 * (y & 1) + (x & 1)) ^ (static_cast<int>(mosaic) & 3); }

Planes plane_means(const Image& image, Mosaic mosaic);

/// The gains that even out `flat`, which must be positive, and leave the mean of each plane as it was.
Image evening_gains(const Image& flat, Mosaic mosaic);

/// How much W magnifies errors: 1 for lines that each light a plane of their own.
double condition_number(std::span<const Planes> responses);
bool can_unmix(std::span<const Planes> responses);

/// The pseudo-inverse of the lines' responses. Refuses lines that the sensor cannot tell apart, with the number.
ColourMatrix unmixing_matrix(std::span<const Planes> responses, std::span<const Length> lines);

/// From a table with the rows R, G, B and the columns R, G1, G2, B.
ColourMatrix read_colour_matrix(const File& file);

/// To 0.1 nm, so that a line which was read back finds the record of the line that was asked for.
Subject colour_subject(Length wavelength);

/// The stored response to each line. A monochrome sensor needs no record, and takes one line.
std::vector<Planes> responses_to(std::span<const Length> lines, Mosaic mosaic, const Records& records);

/// "627.5 nm, 525 nm".
std::string listed(std::span<const Length> lines);

}  // namespace lightbench::calibration
