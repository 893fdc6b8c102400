#include "sim/bench/optics/spectrometer.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <random>

#include "lightbench/v1/device.grpc.pb.h"
#include "sim/bench/device_server.hpp"
#include "sim/bench/optics/white_beam.hpp"

namespace lightbench::virtual_bench {
namespace {

namespace wire = v1::device;

constexpr Duration shortest_exposure = 10_us;
constexpr Duration longest_exposure = 60_s;
constexpr Duration readout = 2_ms;
constexpr double full_scale = 65535;

/// Of the grating and the silicon together, from 0 to 1.
double response(Length wavelength) { return std::exp(-std::pow((wavelength - 600_nm) / 300_nm, 2)); }

double not_negative(const yaml::Node& node, std::string_view key, double otherwise) {
    const double value = node.get(key, otherwise);
    if (value < 0) node[key].fail(std::string(key) + " is negative", "Give zero or more");
    return value;
}

std::vector<Length> wavelengths_in(const yaml::Node& node) {
    const auto ends = node["wavelengths"].items(2);
    const auto first = ends[0].as<Length>();
    const auto last = ends[1].as<Length>();
    if (first <= 0_nm || first >= last)
        node["wavelengths"].fail("this is not a band of wavelengths", "Give the shortest, and then the longest");
    const auto pixels = static_cast<int>(node["pixels"].integer(2, 1 << 16));
    std::vector<Length> wavelengths(pixels);
    for (int pixel = 0; pixel < pixels; ++pixel) wavelengths[pixel] = first + (last - first) * (pixel / (pixels - 1.0));
    return wavelengths;
}

/// One count is one electron.
class Spectrometer final : public Served, wire::RemoteDevice::Service {
public:
    Spectrometer(const yaml::Node& node, const Wiring& wiring, std::uint64_t seed, const Instruments& instruments)
        : loop_(wiring.loop),
          time_factor_(wiring.time_factor),
          wavelengths_(wavelengths_in(node)),
          brightness_(not_negative(node, "brightness", 1e7)),
          dark_level_(not_negative(node, "dark_level", 1000)),
          dark_current_(not_negative(node, "dark_current", 500)),
          read_noise_(not_negative(node, "read_noise", 10)),
          beam_(node["beam"], instruments),
          random_(seed) {}

    void serve(const std::filesystem::path& socket) override { server_.start(*this, socket); }
    void set(const std::string& key, bool on) override {
        (choose(key, {"hung", "unplugged"}) == 0 ? server_.hung : server_.unplugged) = on;
    }
    Emulator::State state() const override { return {{"spectra", spectra_}, {"hung", server_.hung}}; }

private:
    grpc::Status Describe(grpc::ServerContext*, const wire::Nothing*, wire::Description* description) override {
        if (server_.unplugged) return DeviceServer::gone();
        description->set_model("virtual spectrometer");
        description->set_serial("V0002");
        wire::ArrayDetector& array = *description->mutable_array();
        array.add_channels()->set_unit("counts");
        array.mutable_axis()->set_name("wavelength");
        array.mutable_axis()->set_unit("m");
        for (const Length wavelength : wavelengths_) array.add_places(wavelength.si());
        array.mutable_exposure()->set_low(shortest_exposure.si());
        array.mutable_exposure()->set_high(longest_exposure.si());
        array.set_readout_time(readout.si());
        return grpc::Status::OK;
    }

    grpc::Status Acquire(grpc::ServerContext* context, const wire::Number* request, wire::Numbers* reply) override {
        const Duration exposure = Duration::from_si(request->value());
        if (!(exposure >= shortest_exposure * 0.99 && exposure <= longest_exposure))
            return {grpc::OUT_OF_RANGE, "the exposure must be from 10 us to 60 s"};
        const WhiteBeam::State first = look();
        if (grpc::Status status = server_.wait(exposure * time_factor_, *context); !status.ok()) return status;
        const WhiteBeam::State last = look();
        if (grpc::Status status = server_.wait(readout * time_factor_, *context); !status.ok()) return status;
        const std::scoped_lock lock(drawing_);
        for (const Length wavelength : wavelengths_) {
            // Whatever changed during the exposure shows as a mixture.
            const double light = (beam_.intensity(first, wavelength) + beam_.intensity(last, wavelength)) / 2;
            reply->add_values(read_out((brightness_ * light * response(wavelength) + dark_current_) * exposure.si()));
        }
        ++spectra_;
        return grpc::Status::OK;
    }

    WhiteBeam::State look() const {
        WhiteBeam::State state;
        loop_.exclusively([&] { state = beam_.look(); });
        return state;
    }

    /// Shot noise is drawn as a Gaussian with the Poisson variance.
    double read_out(double electrons) {
        const double noise = std::sqrt(electrons + read_noise_ * read_noise_) * normal_(random_);
        const double counts = std::max(0.0, std::round(dark_level_ + electrons + noise));
        return counts < full_scale ? counts : INFINITY;
    }

    Loop& loop_;
    double time_factor_;
    std::vector<Length> wavelengths_;
    double brightness_;
    double dark_level_;
    double dark_current_;
    double read_noise_;
    WhiteBeam beam_;
    std::mutex drawing_;
    std::mt19937_64 random_;
    std::normal_distribution<double> normal_;
    std::atomic<int> spectra_ = 0;
    DeviceServer server_;
};

}  // namespace

std::unique_ptr<Served> make_spectrometer(const yaml::Node& spectrometer, const Wiring& wiring, std::uint64_t seed,
                                          const Instruments& instruments) {
    spectrometer.allow_keys(
        {"pixels", "wavelengths", "brightness", "dark_level", "dark_current", "read_noise", "beam"});
    return std::make_unique<Spectrometer>(spectrometer, wiring, seed, instruments);
}

}  // namespace lightbench::virtual_bench
