#include "calibration/reduction/placement.hpp"

#include <fmt/format.h>

#include <cmath>

#include "calibration/reduction/pixels.hpp"
#include "common/error.hpp"

namespace lightbench::calibration {
namespace {

void flip(const Orientation& orientation, cv::Mat& image) {
    if (orientation.flip_x) cv::flip(image, image, 1);
    if (orientation.flip_y) cv::flip(image, image, 0);
}

}  // namespace

twin::Offset turned(const twin::Offset& offset, Angle angle) {
    const double cosine = std::cos(angle.si());
    const double sine = std::sin(angle.si());
    return {cosine * offset.x - sine * offset.y, sine * offset.x + cosine * offset.y};
}

View view_of(const Scene& scene) {
    return !scene.device_in ? View::device_out : scene.backward ? View::backward : View::forward;
}

std::string name_of(View view) { return std::array{"forward", "backward", "device out"}.at(static_cast<int>(view)); }

Subject registration_subject(View view) { return {"registration", name_of(view)}; }

Image Orientation::upright(const Image& as_framed) const {
    cv::Mat image = mat_of(as_framed).clone();
    flip(*this, image);
    return image_of(transposed ? cv::Mat(image.t()) : image);
}

Image Orientation::as_framed(const Image& upright) const {
    cv::Mat image = transposed ? cv::Mat(mat_of(upright).t()) : cv::Mat(mat_of(upright).clone());
    flip(*this, image);
    return image_of(image);
}

std::span<const Orientation, 8> all_orientations() {
    static constexpr std::array<Orientation, 8> all{{{false, false, false},
                                                     {true, false, false},
                                                     {false, true, false},
                                                     {true, true, false},
                                                     {false, false, true},
                                                     {true, false, true},
                                                     {false, true, true},
                                                     {true, true, true}}};
    return all;
}

bool Placement::is_in(const Record& registration) { return registration.values.contains("offset_x"); }

Placement Placement::from(const Record& registration) {
    if (!is_in(registration)) {
        throw Error(Cause::calibration, "the " + to_string(registration.subject) + " was " + registration.summary,
                    "Run 'lightbench fit' on this run, and then 'lightbench reprocess'");
    }
    const auto& values = registration.values;
    return {{Length::from_si(values.at("offset_x")), Length::from_si(values.at("offset_y"))},
            Angle::from_si(values.at("rotation")),
            {values.at("flip_x") != 0, values.at("flip_y") != 0, values.at("transposed") != 0}};
}

void Placement::store_in(Record& registration) const {
    registration.values["offset_x"] = offset.x.si();
    registration.values["offset_y"] = offset.y.si();
    registration.values["rotation"] = rotation.si();
    registration.values["flip_x"] = orientation.flip_x;
    registration.values["flip_y"] = orientation.flip_y;
    registration.values["transposed"] = orientation.transposed;
}

std::array<double, 2> Placement::on_frame(const SensorFormat& sensor, const twin::Offset& place) const {
    const twin::Offset upright = turned({place.x - offset.x, place.y - offset.y}, -rotation);
    double x = upright.x / sensor.pitch;
    double y = upright.y / sensor.pitch;
    if (orientation.transposed) std::swap(x, y);
    return {sensor.shape.columns / 2.0 + (orientation.flip_x ? -x : x),
            sensor.shape.rows / 2.0 + (orientation.flip_y ? -y : y)};
}

FieldMap::FieldMap(const SensorFormat& sensor, const twin::OutputPlane& field, const Placement& placement,
                   Margin margin)
    : sensor_(sensor), field_(field), placement_(placement) {
    // The map keeps angles, so projecting onto the frame's axes inverts it.
    const Point origin = in_field({0, 0});
    const auto extent_along = [&](Point unit, int pixels) {
        const double scale = 1 / (sensor.pitch.si() * sensor.pitch.si());
        const Point axis{(in_field(unit).x - origin.x) * scale, (in_field(unit).y - origin.y) * scale};
        const double centre = -(origin.x * axis.x + origin.y * axis.y);
        const double half =
            (std::abs(axis.x) * field.pixels.columns + std::abs(axis.y) * field.pixels.rows) * field.pitch.si() / 2;
        beyond_frame_ = std::max({beyond_frame_, half - centre, centre + half - pixels});
        if (!(std::min(centre + half, pixels - centre + half) > 4)) {
            throw Error(Cause::calibration, "the field lies outside the frame", "Centre the sensor");
        }
        if (margin == Margin::none) {
            const int first = std::max(0, static_cast<int>(std::lround(centre - half)));
            return std::pair(first, std::min<int>(pixels, std::lround(centre - half) + std::lround(2 * half)) - first);
        }
        constexpr int spare = 2;
        const int first = std::max(0, static_cast<int>(centre - half) - spare) & ~1;
        return std::pair(first, std::min(pixels, static_cast<int>(centre + half) + 1 + spare) - first);
    };
    const auto [left, columns] = extent_along({1, 0}, sensor.shape.columns);
    const auto [top, rows] = extent_along({0, 1}, sensor.shape.rows);
    window_ = {top, left, {rows, columns}};

    const Point centre = in_field({left + columns / 2.0, top + rows / 2.0});
    const twin::Offset from_field = turned({Length::from_si(centre.x), Length::from_si(centre.y)}, field.rotation);
    sensor_plane_ = field;
    sensor_plane_.pixels = placement.orientation.transposed ? Shape{columns, rows} : window_.shape;
    sensor_plane_.pitch = sensor.pitch;
    sensor_plane_.offset = {field.offset.x + from_field.x, field.offset.y + from_field.y};
    sensor_plane_.rotation += placement.rotation;
}

int FieldMap::overhang() const { return beyond_frame_ <= 0.5 ? 0 : static_cast<int>(std::ceil(beyond_frame_)); }

Image FieldMap::coverage() const {
    return overhang() == 0 ? Image(field_.pixels, 1) : resample(Image(window_.shape, 1));
}

void FieldMap::require_most() const {
    constexpr double least_share = 0.9;
    if (cv::mean(mat_of(coverage()))[0] < least_share) require_whole();
}

void FieldMap::require_whole() const {
    if (overhang() == 0) return;
    throw Error(Cause::calibration, fmt::format("the field reaches {} pixels beyond the frame", overhang()),
                "Centre the sensor, or read out a larger region");
}

FieldMap::Point FieldMap::in_field(Point in_frame) const {
    double x = (in_frame.x - sensor_.shape.columns / 2.0) * sensor_.pitch.si();
    double y = (in_frame.y - sensor_.shape.rows / 2.0) * sensor_.pitch.si();
    if (placement_.orientation.flip_x) x = -x;
    if (placement_.orientation.flip_y) y = -y;
    if (placement_.orientation.transposed) std::swap(x, y);
    const twin::Offset from_centre = turned({Length::from_si(x), Length::from_si(y)}, placement_.rotation);
    return {(placement_.offset.x + from_centre.x).si(), (placement_.offset.y + from_centre.y).si()};
}

Image FieldMap::resample(const Image& window_image) const {
    // A sensor pixel counts as a square along the field's axes. That is exact with no rotation, and always keeps
    // energy.
    const double width = sensor_.pitch / field_.pitch;
    const Shape grid = field_.pixels;
    const auto corner_of = [&](int y, int x) {
        const Point centre = in_field({window_.left + x + 0.5, window_.top + y + 0.5});
        return Point{centre.x / field_.pitch.si() + (grid.columns - width) / 2,
                     centre.y / field_.pitch.si() + (grid.rows - width) / 2};
    };
    const Point step{corner_of(0, 1).x - corner_of(0, 0).x, corner_of(0, 1).y - corner_of(0, 0).y};
    const auto overlap = [&](double start, int cell) {
        return std::min(start + width, cell + 1.0) - std::max<double>(start, cell);
    };
    Array2<double> sums(grid);
    for (int y = 0; y < window_.shape.rows; ++y) {
        Point corner = corner_of(y, 0);
        for (const float value : std::span(window_image.row(y), window_.shape.columns)) {
            for (int row = std::max(0, static_cast<int>(corner.y)); row < grid.rows && row < corner.y + width; ++row) {
                const double share = value * overlap(corner.y, row);
                for (int column = std::max(0, static_cast<int>(corner.x));
                     column < grid.columns && column < corner.x + width; ++column) {
                    sums(row, column) += share * overlap(corner.x, column);
                }
            }
            corner = {corner.x + step.x, corner.y + step.y};
        }
    }
    return image_of(mat_of(sums));
}

}  // namespace lightbench::calibration
