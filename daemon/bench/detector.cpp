#include "daemon/bench/detector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "daemon/bench/averages.hpp"
#include "daemon/bench/exposure.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// One channel of a meter.
class Meter final : public Detector {
public:
    Meter(Instrument& meter, std::size_t channel, std::shared_ptr<Averages> averages)
        : channel_(channel), averages_(std::move(averages)) {
        const auto [name, dimension] = meter.parts().meter->channels().at(channel);
        instrument = &meter;
        column = {.name = meter.name() + "." + name, .dimension = dimension};
        analysis_time = meter.parts().meter->analysis_time();
    }

    Task<> take(Acquisition acquisition, Reading& reading) const override {
        const auto average = co_await averages_->take(acquisition.average);
        reading = {.absence = average->absence};
        if (reading.absence) co_return;
        if (!std::isfinite(average->means[channel_])) {
            reading.absence = drivers::NoReading(instrument->name() + ": it has no value");
            co_return;
        }
        reading.value = average->means[channel_];
        if (acquisition.average > 1) reading.error = average->errors[channel_];
    }

    Cost cost(int average, const std::vector<Value>&) const override {
        return {instrument->parts().meter->readout_time() * average};
    }

private:
    std::size_t channel_;
    std::shared_ptr<Averages> averages_;
};

/// Empty if all are finite.
std::string flaw_in(std::span<const double> values) {
    std::string flaw;
    const auto add = [&](std::ptrdiff_t count, std::string_view how) {
        if (count == 0) return;
        flaw += fmt::format("{}{} of {} values {} {}", flaw.empty() ? "" : ", and ", count, values.size(),
                            count == 1 ? "is" : "are", how);
    };
    add(std::ranges::count_if(values, [](double value) { return std::isinf(value); }), "saturated");
    add(std::ranges::count_if(values, [](double value) { return std::isnan(value); }), "absent");
    return flaw;
}

/// One channel of a spectrometer or a scope.
class Array final : public Detector {
public:
    Array(Instrument& detector, std::size_t channel, std::shared_ptr<Averages> averages, const Catalog& catalog)
        : channel_(channel), averages_(std::move(averages)) {
        const drivers::ArrayFormat& array = detector.parts().array->array_format();
        instrument = &detector;
        column = {.name = detector.name() + "." + array.channels.at(channel).name,
                  .dimension = array.channels.at(channel).dimension,
                  .axis = std::make_shared<ArrayAxis>(array.axis)};
        exposure = catalog.find(&detector, Role::exposure);
        analysis_time = detector.parts().array->analysis_time();
    }

    Task<> take(Acquisition acquisition, Reading& reading) const override {
        const auto average = co_await averages_->take(acquisition.average);
        reading = {.absence = average->absence};
        if (reading.absence) co_return;
        const std::span means = own_part(average->means);
        const auto is_sound = [](double value) { return std::isfinite(value); };
        if (std::ranges::none_of(means, is_sound)) {
            reading.absence = drivers::NoReading(instrument->name() + ": " + flaw_in(means));
            co_return;
        }
        const auto stored = [&](std::span<const double> values) {
            auto array = std::make_shared<std::vector<double>>(values.begin(), values.end());
            std::ranges::replace_if(*array, std::not_fn(is_sound), NAN);
            return store::Array(std::move(array));
        };
        reading.value = stored(means);
        if (acquisition.average > 1) reading.error = stored(own_part(average->errors));
        if (!std::ranges::all_of(means, is_sound)) reading.flaw = flaw_in(means);
    }

    Cost cost(int average, const std::vector<Value>& values) const override {
        const auto* seconds = exposure != nullptr ? std::get_if<double>(&values[exposure->index]) : nullptr;
        const drivers::ArrayDetector& array = *instrument->parts().array;
        const Duration each = seconds != nullptr ? Duration::from_si(*seconds) : array.array_format().usual_exposure;
        return {(each + array.readout_time()) * average,
                DataSize::from_si(static_cast<double>(sizeof(double) * length()) * (average > 1 ? 2 : 1))};
    }

private:
    std::size_t length() const { return column.value().axis->values.size(); }
    std::span<const double> own_part(std::span<const double> all) const {
        return all.subspan(channel_ * length(), length());
    }

    std::size_t channel_;
    std::shared_ptr<Averages> averages_;
};

class Camera final : public Detector {
public:
    Camera(Instrument& camera, const Catalog& catalog, const SensorFormat& region)
        : exposure_(*catalog.find(&camera, Role::exposure)) {
        instrument = &camera;
        format = region;
        analysis_time = camera.parts().camera->analysis_time();
    }

    Task<> take(Acquisition acquisition, Reading& reading) const override {
        reading.frames =
            co_await expose(*instrument, acquisition.average, reading.exposure_guess, acquisition.may_search,
                            acquisition.lag, acquisition.region ? acquisition.region : format);
    }

    Cost cost(int average, const std::vector<Value>& values) const override {
        constexpr double usual_compression = 1.7;
        const drivers::Camera& camera = *instrument->parts().camera;
        const auto* seconds = std::get_if<double>(&values[exposure_.index]);
        const Duration each = seconds != nullptr ? Duration::from_si(*seconds) : camera.usual_exposure();
        // An automatic exposure usually takes one try more.
        return {(each + camera.readout_time()) * (seconds != nullptr ? average : average + 1),
                DataSize::from_si((format->floats ? 4 : 2 / usual_compression) *
                                  static_cast<double>(format->shape.size()) * average)};
    }

private:
    const Parameter& exposure_;
};

}  // namespace

store::Column Detector::error_column() const {
    store::Column error = column.value();
    error.name += "_error";
    return error;
}

std::unique_ptr<const Detector> detector_of_region(const Catalog& catalog, Instrument& camera,
                                                   const SensorFormat& region) {
    return std::make_unique<Camera>(camera, catalog, region);
}

Detectors detectors_of(const Catalog& catalog, const Instruments& instruments) {
    Detectors detectors;
    for (const auto& instrument : instruments) {
        if (const drivers::Camera* camera = instrument->parts().camera)
            detectors.push_back(detector_of_region(catalog, *instrument, camera->format()));
    }
    for (const auto& instrument : instruments) {
        if (const drivers::Meter* meter = instrument->parts().meter) {
            const std::size_t channels = meter->channels().size();
            const auto averages = std::make_shared<Averages>(
                channels, [&own = *instrument] { return own.call(own.parts().meter->read_channels()); });
            for (std::size_t channel = 0; channel < channels; ++channel)
                detectors.push_back(std::make_unique<Meter>(*instrument, channel, averages));
        }
        if (const drivers::ArrayDetector* array = instrument->parts().array) {
            const std::size_t channels = array->array_format().channels.size();
            const auto averages = std::make_shared<Averages>(channels, [&own = *instrument] { return acquire(own); });
            for (std::size_t channel = 0; channel < channels; ++channel)
                detectors.push_back(std::make_unique<Array>(*instrument, channel, averages, catalog));
        }
    }
    return detectors;
}

}  // namespace lightbench::daemon
