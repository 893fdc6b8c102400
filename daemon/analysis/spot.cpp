// `beam: {spot: camera}`
#include "calibration/reduction/spot/spot.hpp"

#include <fmt/format.h>

#include "daemon/analysis/region.hpp"

namespace lightbench::daemon {
namespace {

class Spot : public Analysis {
public:
    Spot(std::string name, const yaml::Node& spec, const SensorFormat& format)
        : name_(std::move(name)),
          camera_(spec["spot"].text()),
          window_(read_region(spec, format).bounds()),
          pitch_(pitch_of(format, spec)),
          holding_(spec.get("holding", 86.5_percent)) {
        if (std::min(window_.shape.rows, window_.shape.columns) < calibration::least_spot_window) {
            spec.fail(fmt::format("a spot needs {} pixels or more each way", calibration::least_spot_window),
                      "Use a larger region");
        }
        if (holding_ <= 0_percent || holding_ > 99_percent)
            spec["holding"].fail("no radius can be found for this share", "Give one above 0 %, and up to 99 %");
        for (const char* part :
             {"x", "y", "fwhm_x", "fwhm_y", "width_x", "width_y", "width_major", "width_minor", "radius"})
            declare(part, Dimension::length);
        declare("angle", Dimension::angle);
        declare("total", dimension_of(format));
        declare("clipped", Dimension::fraction);
        if (const auto within = spec.find("within")) {
            within_ = within->as<Length>();
            if (within_ <= Length()) within->fail("a radius must be positive", "Give one such as 10 um");
            declare("encircled", Dimension::fraction);
        }
    }

    std::vector<std::string> inputs() const override { return {camera_}; }
    std::vector<store::Column> outputs() const override { return outputs_; }
    Cost cost(const Observation& /*observation*/) const override {
        return {.time = 1_ms + 0.002_us * static_cast<double>(window_.shape.size())};
    }

    void compute(Observation& observation) override {
        const Capture* capture = observation.capture(camera_);
        if (capture == nullptr || observation.kind == PointKind::dark) return;
        std::vector<std::string> faults;
        try {
            const calibration::Spot spot =
                calibration::measure_spot({capture->frames, matching_darks(*capture), capture->format, window_});
            put(spot, capture->format.shape, observation);
            faults = spot.faults;
            if (spot.clipped > 0) {
                faults.push_back(
                    fmt::format("{:.2g} % of the spot clips, so its widths read too large and its total "
                                "too small",
                                100 * spot.clipped));
            }
        } catch (const Error& error) {
            faults.push_back(error.problem());
        }
        // A reference point, with the sample out of the beam, need not have a spot.
        if (observation.kind != PointKind::measure) return;
        for (const std::string& fault : faults) observation.add_fault(fmt::format("{}: {}", name_, fault));
    }

private:
    void declare(const char* part, Dimension dimension) {
        outputs_.push_back(result_column(fmt::format("{}.{}", name_, part), dimension));
    }

    void put(const calibration::Spot& spot, Shape frame, Observation& observation) const {
        const auto number = [&](const char* part, double value) {
            observation.put(*std::ranges::find(outputs_, name_ + "." + part, &store::Column::name), value);
        };
        const auto length = [&](const char* part, std::optional<double> pixels) {
            if (pixels) number(part, *pixels * pitch_.si());
        };
        length("x", spot.x - (frame.columns - 1) / 2.0);
        length("y", spot.y - (frame.rows - 1) / 2.0);
        length("fwhm_x", spot.fwhm_x);
        length("fwhm_y", spot.fwhm_y);
        number("clipped", spot.clipped);
        if (spot.widths) {
            length("width_x", spot.widths->x);
            length("width_y", spot.widths->y);
            length("width_major", spot.widths->major);
            length("width_minor", spot.widths->minor);
            number("angle", spot.widths->angle.si());
        }
        if (spot.energy) {
            number("total", spot.energy->total);
            length("radius", spot.energy->radius_holding(holding_.si()));
            if (within_) number("encircled", spot.energy->share_within(*within_ / pitch_));
        }
    }

    std::string name_;
    std::string camera_;
    calibration::Window window_;
    Length pitch_;
    Fraction holding_;
    std::optional<Length> within_;
    std::vector<store::Column> outputs_;
};

}  // namespace

std::shared_ptr<Analysis> make_spot(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    spec.allow_keys({"spot", "region", "holding", "within"});
    return std::make_shared<Spot>(name, spec, layout.camera(spec["spot"]));
}

}  // namespace lightbench::daemon
