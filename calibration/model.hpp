#pragma once

#include "calibration/reduction/placement.hpp"
#include "sim/twin/fit/errors.hpp"

namespace lightbench::calibration {

twin::Mounting mounting_of(View view);

/// What the record `twin` found, without the sensor's place, which is the registrations' to say. None with no record.
twin::Errors fitted_errors(const Optics& optics, const Records& records);

/// The optical system in the bench's coordinates, as it was fitted and as it is mounted for `view`.
twin::Design design_for(const Optics& optics, const Records& records, View view);

/// Likewise, with the sensor at the scene's distance or where the fit found that plane.
twin::Design design_for(const Optics& optics, const Records& records, const Scene& scene);

/// Where the sensor lies for `scene`, by the registration of its view.
Placement placement_for(const Records& records, const Scene& scene);

/// The longer side of the field, which is the design's output.
Length field_width(const Optics& optics);

/// What a fit sees of the frame: a fifth more than the field, so that it still holds the light if the field is some way
/// off. The sensor's background is a share of the mean light there.
FieldMap surroundings(const Optics& optics, const Placement& placement);

/// The name under which a record `twin` keeps the "distance", "x" or "y" of one plane of a focal stack.
std::string plane_value_name(const Scene& scene, std::string_view part);
/// Likewise, the "real" or "imaginary" part of the field that the fit retrieved for an object.
std::string field_array_name(const std::string& object, std::string_view part);

/// Writes `design` with the forward errors among the `values` of a record `twin`.
void save_fitted_design(const File& design, const twin::Errors& values, const std::filesystem::path& path);

/// The light that the filter really passes when it is asked for `line`.
twin::Light light_at(const Optics& optics, const Records& records, Length line);

/// Refuses a name that the bench does not have, with the nearest.
const Image& object_named(const Optics& optics, const std::string& name);

/// The complex amplitude that leaves the object: as the fit retrieved it, or else as it was given.
Field amplitude_for(const Optics& optics, const Records& records, const std::string& object);

std::vector<Length> wavelengths_of(const Scene& scene);

/// Adds to `mosaic` what a sensor with this `response` makes of `light`.
void add_as_sensed(const Image& light, const std::array<double, 4>& response, double brightness, Mosaic tile,
                   Image& mosaic);

}  // namespace lightbench::calibration
