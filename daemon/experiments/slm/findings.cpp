#include "daemon/experiments/slm/findings.hpp"

#include <fmt/format.h>

#include <numbers>

#include "common/error.hpp"
#include "common/svg_plot.hpp"
#include "daemon/experiments/slm/views.hpp"

namespace lightbench::daemon::slm {
namespace {

constexpr double turn = 2 * std::numbers::pi;
constexpr std::array matrix_names{"camera.xx", "camera.xy", "camera.yx", "camera.yy"};

/// Those of the wavefront are over the lit area.
void add_figures(const Layout& layout, const Findings& findings, std::map<std::string, double>& values) {
    const CoarseGrid grid(layout);
    std::vector<float> lit;
    double power = 0;
    for (int y = 0; y < grid.shape().rows; ++y) {
        for (int x = 0; x < grid.shape().columns; ++x) {
            if (!grid.covers(y, x)) continue;
            power += std::pow(findings.amplitude(y, x), 2);
            if (findings.amplitude(y, x) > lit_amplitude) lit.push_back(findings.wavefront(y, x));
        }
    }
    const Eigen::ArrayXd path =
        Eigen::ArrayXf::Map(lit.data(), std::ssize(lit)).cast<double>() * (layout.wavelength.si() / turn);
    values["wavefront.rms"] = std::sqrt((path - path.mean()).square().mean());
    const double unmodulated = flat(findings.unmodulated).abs2().sum();
    values["unmodulated"] = unmodulated / (power + unmodulated);
}

std::string plot_of(const Layout& layout, const std::vector<float>& response) {
    Series found{.name = "Found", .marks = Series::Marks::line};
    for (int level = 0; level < layout.levels; ++level) found.points.push_back({1.0 * level, response[level] / turn});
    const double last = layout.levels - 1;
    const Series stated{"The bench file's", {{0, 0}, {last, last / layout.two_pi}}, Series::Marks::line, {}, true};
    return to_svg({"The modulator's response", "Level", "Delay (waves)", {found, stated}});
}

}  // namespace

Field Findings::beam() const {
    Field field(amplitude.shape());
    std::ranges::transform(amplitude.values(), wavefront.values(), field.data(), [](float size, float phase) {
        return std::complex(size * std::cos(phase), size * std::sin(phase));
    });
    return field;
}

calibration::Record record_of(const Layout& layout, const Fit& fit) {
    const auto& [findings, pcc, doubt] = fit;
    const auto& [response, crosstalk] = findings.modulator;
    calibration::Record record{.subject = subject,
                               .values = {{"pcc", pcc},
                                          {"wavefront.doubt", doubt.si()},
                                          {"step", CoarseGrid(layout).step()},
                                          {"response.span", response.back() - response.front()},
                                          {"crosstalk.x", crosstalk[0] * layout.pitch.si()},
                                          {"crosstalk.y", crosstalk[1] * layout.pitch.si()},
                                          {"camera.column", findings.pose.centre[0]},
                                          {"camera.row", findings.pose.centre[1]}},
                               .arrays = {{"amplitude", findings.amplitude}, {"wavefront", findings.wavefront}},
                               .plot = plot_of(layout, response)};
    for (std::size_t index = 0; index < matrix_names.size(); ++index)
        record.values[matrix_names.at(index)] = findings.pose.matrix.at(index);
    std::ranges::copy(response, (record.arrays["response"] = Image({1, layout.levels})).data());
    flat(record.arrays["unmodulated.real"] = findings.amplitude) = flat(findings.unmodulated).real();
    flat(record.arrays["unmodulated.imaginary"] = findings.amplitude) = flat(findings.unmodulated).imag();
    add_figures(layout, findings, record.values);
    const auto waves = [&](const char* name) { return record.values.at(name) / layout.wavelength.si(); };
    record.summary = fmt::format(
        "wavefront {:.3f} waves rms, response {:.3f} waves, crosstalk {:.2f} by {:.2f} "
        "pixels, {:.1f} % unmodulated; PCC {:.4f}, doubt {:.4f} waves",
        waves("wavefront.rms"), record.values.at("response.span") / turn, crosstalk[0], crosstalk[1],
        100 * record.values.at("unmodulated"), pcc, waves("wavefront.doubt"));
    return record;
}

Findings findings_in(const Layout& layout, const calibration::Record& record) {
    const auto& values = record.values;
    const auto& arrays = record.arrays;
    const std::span response = arrays.at("response").values();
    const Shape shape = CoarseGrid(layout).shape();
    if (arrays.at("wavefront").shape() != shape || std::ssize(response) != layout.levels)
        throw Error(Cause::calibration, "the calibration slm is for another bench", "Run 'lightbench calibrate slm'");
    const double pitch = layout.pitch.si();
    Findings findings{
        {{response.begin(), response.end()}, {values.at("crosstalk.x") / pitch, values.at("crosstalk.y") / pitch}},
        arrays.at("amplitude"),
        arrays.at("wavefront"),
        Field(shape),
        {{values.at("camera.column"), values.at("camera.row")}}};
    for (std::size_t index = 0; index < matrix_names.size(); ++index)
        findings.pose.matrix.at(index) = values.at(matrix_names.at(index));
    flat(findings.unmodulated).real() = flat(arrays.at("unmodulated.real"));
    flat(findings.unmodulated).imag() = flat(arrays.at("unmodulated.imaginary"));
    return findings;
}

}  // namespace lightbench::daemon::slm
