// `left: {sum: camera, region: ...}` and `band: {sum: spec.counts, from: 500 nm, to: 600 nm}`
#include <fmt/format.h>

#include <cmath>

#include "common/metrics.hpp"
#include "daemon/analysis/region.hpp"
#include "daemon/analysis/signal.hpp"

namespace lightbench::daemon {
namespace {

class RegionSum : public Analysis {
public:
    RegionSum(const std::string& name, const yaml::Node& spec, const SensorFormat& format, bool has_darks)
        : camera_(spec["sum"].text()),
          sum_(result_column(name, dimension_of(format))),
          rate_(result_column(name + ".rate", dimension_of(format) / Dimension::time)),
          clipped_(result_column(name + ".clipped", Dimension::fraction)) {
        const calibration::Aperture region = read_region(spec, format);
        window_ = region.bounds();
        weights_ = region.weights();
        area_ = sum_of(weights_.values());
        if (const auto dark = spec.find("dark")) {
            given_dark_ = parse_number(dark->text()) && !format.floats ? dark->as<double>() : dark->si(sum_.dimension);
        } else if (!has_darks && format.floats) {
            given_dark_ = 0;
        } else if (!has_darks) {
            spec.fail(fmt::format("the run has no dark points to take from {}", name),
                      "Add some, or give the camera's level in the dark, as in 'dark: 64'");
        }
    }

    std::vector<std::string> inputs() const override { return {camera_}; }
    std::vector<store::Column> outputs() const override { return {sum_, rate_, clipped_}; }
    Cost cost(const Observation& /*observation*/) const override {
        return {.time = 0.002_us * static_cast<double>(weights_.size())};
    }

    void compute(Observation& observation) override {
        const Capture* capture = observation.capture(camera_);
        if (capture == nullptr) return;
        const Duration exposure = capture->frames.front().exposure;
        const std::span<const Frame> dark = given_dark_ ? std::span<const Frame>() : matching_darks(*capture);
        const std::optional<double> level = given_dark_ ? given_dark_ : dark.empty() ? capture->dark_level : 0;
        if (!level)
            return observation.add_fault(
                fmt::format("no {}: no dark frame was exposed for {}", sum_.name, to_string(exposure)));
        const calibration::Counts counts(capture->frames, dark, capture->format, window_);
        const double sum = weighted_sum(counts, weights_) - *level * area_;
        const int clipped = counts.count_clipped(
            window_, [&](int y, int x) { return weights_(y - window_.top, x - window_.left) > 0; });
        observation.put(sum_, sum);
        observation.put(rate_, sum / exposure.si());
        observation.put(clipped_, std::min(1.0, clipped / area_));
        if (clipped > 0)
            observation.add_fault(
                fmt::format("{}: it reads too small, since {} of its pixels clip", sum_.name, clipped));
    }

private:
    std::string camera_;
    store::Column sum_, rate_, clipped_;
    calibration::Window window_;
    Image weights_;
    double area_ = 0;  ///< In pixels.
    std::optional<double> given_dark_;
};

class BandSum : public Analysis {
public:
    BandSum(const std::string& name, const yaml::Node& spec, const RunLayout& layout)
        : signal_(spec["sum"], layout), output_(result_column(name, signal_.column().dimension)) {
        const store::Column& array = signal_.column();
        if (!array.axis) spec["sum"].fail(array.name + " is a single value", "Name a camera, a spectrum or a trace");
        const auto [lowest, highest] = std::ranges::minmax(array.axis->values);
        const auto end = [&](const char* key, double otherwise) {
            return spec.find(key) ? spec[key].si(array.axis->dimension) : otherwise;
        };
        double low = end("from", lowest);
        double high = end("to", highest);
        if (low > high && spec.find("from") && spec.find("to")) std::swap(low, high);
        // A value that lies on an end counts, however the two were rounded.
        const double slack = 1e-9 * (highest - lowest);
        for (std::size_t index = 0; index < array.axis->values.size(); ++index) {
            const double place = array.axis->values[index];
            if (place >= low - slack && place <= high + slack) indices_.push_back(index);
        }
        if (!indices_.empty()) return;
        spec.fail(fmt::format("{} has no value between these ends", array.name),
                  fmt::format("Its values lie from {} to {}", format_si(lowest, array.axis->dimension),
                              format_si(highest, array.axis->dimension)));
    }

    std::vector<std::string> inputs() const override { return {signal_.column().name}; }
    std::vector<store::Column> outputs() const override { return {output_}; }
    bool is_sequential() const override { return signal_.needs_dark(); }
    void recall(store::Reader& reader, store::RunId run) override { signal_.recall_darks(reader, run); }

    void compute(Observation& observation) override {
        if (observation.kind == PointKind::dark) signal_.remember_dark(observation);
        try {
            const std::vector<double> values = signal_.less_dark(signal_.read(observation));
            double sum = 0;
            for (const std::size_t index : indices_) sum += values[index];
            if (std::isnan(sum)) throw Error(Cause::instrument, signal_.column().name + " lacks values there");
            observation.put(output_, sum);
        } catch (const Error& error) {
            if (observation.kind == PointKind::measure) observation.add_fault(error.about("no " + output_.name).what());
        }
    }

private:
    Signal signal_;
    store::Column output_;
    std::vector<std::size_t> indices_;
};

}  // namespace

std::shared_ptr<Analysis> make_sum(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    const yaml::Node input = spec["sum"];
    if (layout.cameras.contains(input.text()) || spec.find("region")) {
        spec.allow_keys({"sum", "region", "dark"});
        return std::make_shared<RegionSum>(name, spec, layout.camera(input), layout.has_darks);
    }
    spec.allow_keys({"sum", "from", "to"});
    return std::make_shared<BandSum>(name, spec, layout);
}

}  // namespace lightbench::daemon
