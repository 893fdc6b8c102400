#pragma once

#include "calibration/reduction/correction.hpp"
#include "common/sensor.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::daemon::metalens {

/// The lens as it was designed, and what a camera would see of it.
class LensModel {
public:
    /// Refuses a design that is not a round lens on the input, followed by one gap of air.
    LensModel(twin::Design design, Length bandwidth, const SensorFormat& sensor);

    const SensorFormat& sensor() const { return sensor_; }
    /// The size of a pixel in the plane that the camera looks at.
    Length pixel() const { return sensor_.pitch / design_.magnification(); }
    /// The FWHM in pixels of a perfect lens of this diameter, by Airy's formula.
    double airy_width(Length wavelength, Length distance) const;
    /// The light that falls on the lens, in the unit of a sum over the pixels of the images below.
    double incident() const;
    /// The middle of the frame, as far as a square of it lies within the lens's rim.
    calibration::Window within_lens() const;

    Image through_lens(const twin::Twin& twin, Length wavelength, Length distance) const;
    Image without_lens(const twin::Twin& twin, Length wavelength, Length distance) const;
    /// The focus of a perfect lens of this diameter and focal length, in the middle of a square of `side` pixels.
    Image perfect_focus(const twin::Twin& twin, Length wavelength, Length distance, int side) const;

private:
    Image simulate(const twin::Twin& twin, twin::Design design, Length wavelength, Length distance) const;

    twin::Design design_;
    Length bandwidth_;
    SensorFormat sensor_;
    Length diameter_;
};

}  // namespace lightbench::daemon::metalens
