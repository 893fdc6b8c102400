#include "sim/bench/slm/slm_path.hpp"

#include <boost/math/interpolators/cardinal_cubic_b_spline.hpp>
#include <boost/math/special_functions/jacobi.hpp>
#include <cmath>
#include <numbers>

#include "sim/bench/optics/hidden_reader.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr double turn = 2 * std::numbers::pi;
constexpr double planck_times_light_speed = 1.98645e-25;
constexpr std::size_t renderings_kept = 16;

/// As Noll numbers them, from 1, with an rms of 1 over the unit disc.
class Zernike {
public:
    explicit Zernike(int number) : is_cosine_(number % 2 == 0) {
        int place = number - 1;
        while (place > order_) place -= ++order_;
        turns_ = order_ % 2 == 0 ? 2 * ((place + 1) / 2) : 2 * (place / 2) + 1;
    }

    double at(double x, double y) const {
        const double radial = boost::math::jacobi<double>((order_ - turns_) / 2, 0, turns_, 2 * (x * x + y * y) - 1);
        if (turns_ == 0) return std::sqrt(order_ + 1) * radial;
        std::complex<double> around = 1;
        for (int power = 0; power < turns_; ++power) around *= std::complex(x, y);
        return std::sqrt(2 * (order_ + 1)) * radial * (is_cosine_ ? around.real() : around.imag());
    }

private:
    bool is_cosine_;
    int order_ = 0;
    int turns_ = 0;
};

template <class Q>
Q positive(const yaml::Node& node) {
    if (node.as<Q>() <= Q()) node.fail("this is not positive", "Give more than zero");
    return node.as<Q>();
}

}  // namespace

SlmPath::SlmPath(const yaml::Node& root, const Instruments& instruments, const SensorFormat& sensor, std::uint64_t seed,
                 const Slm& slm)
    : slm_(slm), twin_({.processor = twin::Processor::cpu}), renderings_(renderings_kept) {
    const yaml::Node entry = root["slm"].allow_keys({"pixels", "pitch", "levels", "wavelength", "focal_length", "waist",
                                                     "power", "source", "filter", "shutter", "hidden"});
    source_ = &instruments(entry["source"]);
    filter_ = &instruments(entry.find("filter").value_or(entry["source"]));
    if (const auto shutter = entry.find("shutter")) shutter_ = &instruments(*shutter);
    power_ = positive<Power>(entry["power"]);
    waist_ = positive<Length>(entry["waist"]);
    wavelength_ = positive<Length>(entry["wavelength"]);
    design_ = twin::fourier_design(slm.pattern()->shape(), positive<Length>(entry["pitch"]),
                                   positive<Length>(entry["focal_length"]), {sensor.shape, sensor.pitch});

    const auto of_camera = root.find("hidden");
    if (of_camera) {
        of_camera->allow_keys({"sensor_offset", "sensor_rotation", "sensor_mirrored", "dark_level", "clip_level",
                               "pixel_gains", "hot_pixels", "gaps"});
    }
    hidden_ = read_hidden_errors(of_camera, design_, seed);
    design_.output.offset = hidden_.sensor_offset;
    design_.output.rotation = hidden_.sensor_rotation;
    design_.gap(0).length += hidden_.gaps[0];

    for (int level = 0; level < slm.levels(); ++level)
        modulator_.response.push_back(static_cast<float>(turn * level / slm.levels()));
    backplane_ = Image(design_.input.pixels);
    if (const auto hidden = entry.find("hidden")) read_flaws(*hidden, seed);
}

void SlmPath::read_flaws(const yaml::Node& hidden, std::uint64_t seed) {
    hidden.allow_keys({"response", "backplane", "crosstalk", "unmodulated", "beam_offset"});
    const HiddenReader reader(hidden, seed, hidden_.stated);
    reader.read_share("unmodulated", unmodulated_, 0_percent, 100_percent);
    reader.read("beam_offset", beam_offset_);
    twin::Offset crosstalk;
    reader.read("crosstalk", crosstalk);
    modulator_.crosstalk = {crosstalk.x / design_.input.pitch, crosstalk.y / design_.input.pitch};
    if (std::ranges::min(modulator_.crosstalk) < 0 || std::ranges::max(modulator_.crosstalk) > 5)
        hidden["crosstalk"].fail("the crosstalk is out of range", "Give [x, y], each from zero to 5 pixels");

    if (const auto response = hidden.find("response")) {
        std::vector<double> phases;
        for (const yaml::Node& item : response->items())
            phases.push_back(reader.value<Angle>(item, fmt::format("response.{}", phases.size())).si());
        if (phases.size() < 5) response->fail("the response has too few values", "Give five or more");
        const double spacing = (slm_.levels() - 1.0) / static_cast<double>(phases.size() - 1);
        const boost::math::interpolators::cardinal_cubic_b_spline curve(phases.data(), phases.size(), 0.0, spacing);
        for (int level = 0; level < slm_.levels(); ++level)
            modulator_.response[level] = static_cast<float>(curve(level));
    }

    const auto backplane = hidden.find("backplane");
    if (!backplane) return;
    std::vector<std::string> names;
    for (int number = 2; number <= 45; ++number) names.push_back(fmt::format("z{}", number));
    const auto [rows, columns] = backplane_.shape();
    const double radius = std::hypot(rows, columns) / 2;
    for (const auto& [name, node] : backplane->allow_keys(names).entries()) {
        const Zernike shape(std::stoi(name.substr(1)));
        const double height = reader.value<Length>(node, "backplane." + name).si();
        for (int y = 0; y < rows; ++y) {
            for (int x = 0; x < columns; ++x) {
                backplane_(y, x) += static_cast<float>(
                    height * shape.at((x - (columns - 1) / 2.0) / radius, (y - (rows - 1) / 2.0) / radius));
            }
        }
    }
}

SlmScene SlmPath::look() const {
    SlmScene scene{.pattern = slm_.pattern()};
    const double share = source_->output() * (shutter_ != nullptr ? shutter_->output() : 1);
    if (share <= 0) return scene;
    for (const SpectralLine& line : filter_->lines()) scene.lines.push_back({line.wavelength, line.amplitude * share});
    return scene;
}

std::vector<Illumination> SlmPath::illuminate(const SlmScene& scene) {
    const std::string_view bytes(reinterpret_cast<const char*>(scene.pattern->data()), scene.pattern->size());
    // The share of the beam that a pixel of the camera would get at its peak intensity.
    const double share = 2 / std::numbers::pi * std::pow(design_.output.pitch / waist_, 2);
    std::vector<Illumination> light;
    for (const SpectralLine& line : scene.lines) {
        const double photons = power_.si() * line.amplitude.si() * line.wavelength.si() / planck_times_light_speed;
        light.push_back({line.wavelength, photons * share,
                         renderings_.get({std::hash<std::string_view>()(bytes), line.wavelength.si()}, 1,
                                         [&] { return render(*scene.pattern, line.wavelength); })});
    }
    return light;
}

/// The unmodulated light comes from the flat cover glass, so it does not see the backplane.
Rendering SlmPath::render(const Array2<std::uint8_t>& pattern, Length wavelength) const {
    twin::Modulator modulator = modulator_;
    for (float& phase : modulator.response) phase *= static_cast<float>(wavelength_ / wavelength);
    Field field = modulator.transmission(pattern);
    const auto beam_at = [&](int pixel, int pixels, Length offset) {
        return std::exp(-std::pow((design_.input.pitch * (pixel - (pixels - 1) / 2.0) - offset) / waist_, 2));
    };
    for (int y = 0; y < field.rows(); ++y) {
        const double down = beam_at(y, field.rows(), beam_offset_.y);
        for (int x = 0; x < field.columns(); ++x) {
            const std::complex<double> modulated =
                std::polar(std::sqrt(1 - unmodulated_.si()), turn * backplane_(y, x) / wavelength.si()) *
                std::complex<double>(field(y, x));
            field(y, x) =
                down * beam_at(x, field.columns(), beam_offset_.x) * (modulated + std::sqrt(unmodulated_.si()));
        }
    }
    Rendering rendering{twin_.simulate(design_, field, {wavelength})};
    if (hidden_.sensor_mirrored) rendering.mirror(design_.output.pixels.columns);
    return rendering;
}

}  // namespace lightbench::virtual_bench
