#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "calibration/reduction/pixels.hpp"
#include "common/metrics.hpp"
#include "daemon/analysis/region.hpp"
#include "daemon/experiments/metalens/focal_spot.hpp"
#include "daemon/experiments/metalens/scan.hpp"

namespace lightbench::daemon::metalens {
namespace {

constexpr Duration time_of_the_twin = 60_ms;
constexpr double fewest_pixels_across = 2.5;

double mean_of(const Image& image) { return sum_of(image.values()) / static_cast<double>(image.size()); }

/// A capture without its dark frames and hot pixels. Refuses one that clips, or whose dark level is not known.
struct Exposure {
    explicit Exposure(const Capture& capture)
        : counts(capture.frames, matching_darks(capture), capture.format, {0, 0, capture.format.shape}),
          seconds(capture.frames.front().exposure.si()) {
        if (matching_darks(capture).empty()) {
            if (!capture.dark_level)
                throw Error(Cause::bad_input, "the dark level is not known", "Add 'dark: {every: 100}' to the plan");
            dark_level = *capture.dark_level;
        }
        counts.remove_hot_pixels();
        if (counts.count_clipped(counts.window(), [](int, int) { return true; }) > 0)
            throw Error(Cause::out_of_range, "the light clips", "Set a shorter exposure");
    }

    calibration::Counts counts;
    double seconds;
    double dark_level = 0;
};

class PlaneAnalysis final : public Analysis {
public:
    PlaneAnalysis(std::string camera, LensModel model, const twin::Twin& twin)
        : camera_(std::move(camera)), model_(std::move(model)), twin_(twin) {}

    std::vector<std::string> inputs() const override { return {camera_}; }
    std::vector<store::Column> outputs() const override { return plane_columns(); }
    Cost cost(const Observation& observation) const override {
        return {Plane::of(observation) ? time_of_the_twin : 0_s};
    }

    void check(const Observation& observation) const override {
        const auto plane = Plane::of(observation);
        if (!plane) return;
        const double width = model_.airy_width(plane->wavelength, plane->distance);
        if (width >= fewest_pixels_across) return;
        throw Error(Cause::out_of_range,
                    fmt::format("a focus at {} would be {:.1f} pixels wide, and {} are needed",
                                to_string(plane->distance), width, fewest_pixels_across),
                    "Use a higher magnification, or begin the scan further from the lens");
    }

    void compute(Observation& observation) override {
        const auto plane = Plane::of(observation);
        const Capture* capture = observation.capture(camera_);
        if (!plane || capture == nullptr) return;
        if (observation.kind == PointKind::reference) return measure_incident(*plane, Exposure(*capture), observation);

        const auto [wavelength, distance, scan, planes] = *plane;
        const double width = model_.airy_width(wavelength, distance);
        // A window that is larger than the frame would serve no spot.
        const int side = std::min(2 * static_cast<int>(strehl_widths * width) + 5, model_.sensor().shape.rows);
        const auto perfect =
            measure_focal_spot(model_.perfect_focus(twin_, wavelength, distance, side), width).sharpness;
        const auto put = [&](const std::string& source, const FocalSpot& spot, double unit) {
            const auto number = [&](const char* name, double value) {
                observation.put(column_for(source + name, plane_columns()), value);
            };
            number("plane_peak", spot.peak / unit);
            number("plane_power", spot.power.value_or(NAN) / unit);
            number("plane_fwhm", spot.fwhm.value_or(NAN) * model_.pixel().si());
            number("plane_strehl", spot.sharpness.value_or(NAN) / perfect.value_or(NAN));
        };
        observation.put(column_for("plane_distance", plane_columns()), distance.si());
        try {
            const Image light = model_.through_lens(twin_, wavelength, distance);
            put(sources[1], measure_focal_spot(light, width), model_.incident());
        } catch (const Error& error) {
            observation.add_fault(error.about("the twin").what());
        }
        const Exposure seen(*capture);
        put(sources[0], measure_focal_spot(seen.counts, seen.dark_level, width), seen.seconds);
    }

private:
    /// The camera sees only a part of the beam, and the twin says which share of the lens's light that is.
    void measure_incident(const Plane& plane, const Exposure& seen, Observation& observation) const {
        // Outside the lens, the design need not say how wide the beam is.
        const calibration::Window middle = model_.within_lens();
        const double level = mean_of(seen.counts.grey(middle, 1)) - seen.dark_level;
        if (!(level > seen.counts.noise(seen.counts.window()))) {
            throw Error(Cause::out_of_range, "the beam is too faint to measure with the lens out",
                        "Let the exposure be automatic, or raise the power");
        }
        const Image beam = model_.without_lens(twin_, plane.wavelength, plane.distance);
        const double share = cv::mean(calibration::mat_of(beam)(calibration::rectangle(middle)))[0] / model_.incident();
        observation.put(column_for("incident_power", plane_columns()), level / seen.seconds / share);
    }

    std::string camera_;
    LensModel model_;
    const twin::Twin& twin_;
};

}  // namespace

std::optional<Plane> Plane::of(const Observation& observation) {
    const std::string* text = observation.text(column, store::Role::about);
    return text != nullptr ? std::optional(parse(*text)) : std::nullopt;
}

Plane Plane::parse(const std::string& text) {
    const auto json = nlohmann::json::parse(text);
    return {Length::from_si(json.at("wavelength")), Length::from_si(json.at("distance")), json.at("scan"),
            json.at("planes")};
}

void Plane::put(Observation& observation) const {
    const nlohmann::json json{
        {"wavelength", wavelength.si()}, {"distance", distance.si()}, {"scan", scan}, {"planes", planes}};
    observation.put({column, store::Role::about}, json.dump());
}

const std::vector<store::Column>& plane_columns() {
    static const std::vector<store::Column> columns = [] {
        std::vector all{result_column("plane_distance", Dimension::length),
                        result_column("incident_power", Dimension::count_rate)};
        for (const std::string& source : sources) {
            const Dimension light = source.empty() ? Dimension::count_rate : Dimension::fraction;
            all.insert(
                all.end(),
                {result_column(source + "plane_peak", light), result_column(source + "plane_power", light),
                 result_column(source + "plane_fwhm", Dimension::length), result_column(source + "plane_strehl")});
        }
        return all;
    }();
    return columns;
}

std::shared_ptr<Analysis> make_plane_analysis(std::string camera, LensModel model, const twin::Twin& twin) {
    return std::make_shared<PlaneAnalysis>(std::move(camera), std::move(model), twin);
}

}  // namespace lightbench::daemon::metalens
