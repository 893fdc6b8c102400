#include "daemon/bench/detector.hpp"

#include <cmath>

#include "daemon/bench/exposure.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

class Meter final : public Detector {
public:
    explicit Meter(const Parameter& parameter) : parameter_(parameter) {
        instrument = parameter.instrument;
        column = {.name = parameter.name, .dimension = parameter.dimension};
        analysis_time = instrument->parts().meter->analysis_time();
    }

    Task<> take(Acquisition acquisition, Reading& reading) const override {
        reading = {};
        double mean = 0;
        double spread = 0;
        try {
            for (int count = 1; count <= acquisition.average; ++count) {
                const double value = std::get<double>(co_await parameter_.read());
                const double deviation = value - mean;
                mean += deviation / count;
                spread += deviation * (value - mean);
            }
        } catch (const drivers::NoReading& why) {
            reading.absence = why;
            co_return;
        }
        if (std::isnan(mean)) co_return;
        reading.value = mean;
        if (const int count = acquisition.average; count > 1) reading.error = std::sqrt(spread / (count - 1) / count);
    }

    Cost cost(int average, const std::vector<Value>&) const override {
        return {instrument->parts().meter->readout_time() * average};
    }

private:
    const Parameter& parameter_;
};

class Camera final : public Detector {
public:
    Camera(Instrument& camera, const Catalog& catalog) : exposure_(*catalog.find(&camera, Role::exposure)) {
        instrument = &camera;
        format = camera.parts().camera->format();
        analysis_time = camera.parts().camera->analysis_time();
    }

    Task<> take(Acquisition acquisition, Reading& reading) const override {
        reading.frames = co_await expose(*instrument, acquisition.average, reading.exposure_guess,
                                         acquisition.may_search, acquisition.lag);
    }

    Cost cost(int average, const std::vector<Value>& values) const override {
        constexpr double usual_compression = 1.7;
        const drivers::Camera& camera = *instrument->parts().camera;
        const auto* exposure = std::get_if<double>(&values[exposure_.index]);
        const Duration each = exposure != nullptr ? Duration::from_si(*exposure) : camera.usual_exposure();
        // An automatic exposure usually takes one try more.
        return {(each + camera.readout_time()) * (exposure != nullptr ? average : average + 1),
                DataSize::from_si(2 * static_cast<double>(format->shape.size()) * average / usual_compression)};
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

Detectors detectors_of(const Catalog& catalog, const Instruments& instruments) {
    Detectors detectors;
    for (const auto& instrument : instruments) {
        if (instrument->parts().camera != nullptr) detectors.push_back(std::make_unique<Camera>(*instrument, catalog));
    }
    for (const Parameter& parameter : catalog.all()) {
        if (parameter.role == Role::reading) detectors.push_back(std::make_unique<Meter>(parameter));
    }
    return detectors;
}

}  // namespace lightbench::daemon
