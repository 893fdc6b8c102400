// One record for each line holds the four planes' response to it. W, for any set of lines, is made from those.
#include "calibration/reduction/colour.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>

#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

constexpr double worst_additivity = 0.03;

struct Response {
    Planes rates;
    Planes errors;  ///< Of the rates' ratios to the strongest.

    double strongest() const { return std::ranges::max(rates); }
};

std::vector<Length> lines_of(const Context& context) {
    if (context.optics.sensor.mosaic == Mosaic::mono) return {};
    std::vector<Length> lines = context.wavelengths;
    lines.insert(lines.end(), context.optics.primaries.begin(), context.optics.primaries.end());
    std::ranges::sort(lines);
    lines.erase(std::ranges::unique(lines, {}, colour_subject).begin(), lines.end());
    return lines;
}

/// What the brighter parts of the frame add to each plane's mean, and what the rest adds.
std::array<Planes, 2> bright_and_dim(const Image& rates, Mosaic mosaic) {
    // By whole cells, so that each plane has the same parts.
    const cv::Size cells(rates.columns() / 2, rates.rows() / 2);
    const cv::Mat whole = mat_of(rates)(cv::Rect({}, cells * 2));
    cv::Mat smooth;
    cv::resize(whole, smooth, cells, 0, 0, cv::INTER_AREA);
    cv::GaussianBlur(smooth, smooth, {}, 3);
    cv::Mat is_dim;
    cv::resize(smooth < smooth.dot(smooth) / cv::sum(smooth)[0], is_dim, whole.size(), 0, 0, cv::INTER_NEAREST);
    return {plane_means(image_of(whole.clone().setTo(0, is_dim)), mosaic),
            plane_means(image_of(whole.clone().setTo(0, ~is_dim)), mosaic)};
}

/// The device is taken out where possible, since the planes sample its speckle unevenly.
Response measure_response(const Context& context, Rig& rig, std::span<const Length> lines) {
    const Image rates = measure_light(context, rig, {.scene = calibration_scene(context, lines, true)}).rates;
    const Mosaic mosaic = context.optics.sensor.mosaic;
    Response response{plane_means(rates, mosaic), {}};
    const auto strongest = std::ranges::max_element(response.rates) - response.rates.begin();
    // The scatter among bands of the frame covers uneven sampling as well as noise.
    const int height = std::max(2, rates.rows() / 12 & ~1);
    for (int top = 0; top + height <= rates.rows(); top += height) {
        Image band({height, rates.columns()});
        std::copy_n(rates.row(top), band.size(), band.data());
        const Planes means = plane_means(band, mosaic);
        for (std::size_t plane = 0; plane < 4; ++plane) {
            const double excess = means[plane] - means[strongest] * response.rates[plane] / response.strongest();
            response.errors[plane] =
                std::hypot(response.errors[plane], excess / response.strongest() * height / rates.rows());
        }
    }
    // Stray light, or a dark level that has drifted, weighs more where the light is dim.
    const auto [bright, dim] = bright_and_dim(rates, mosaic);
    for (std::size_t plane = 0; plane < 4 && std::min(bright[strongest], dim[strongest]) > 0; ++plane) {
        const Parts parts{{bright[plane] / bright[strongest]}, {dim[plane] / dim[strongest]}};
        response.errors[plane] = covering_error(response.errors[plane], {parts});
    }
    return response;
}

/// Red light that lands in other planes than red shows a crop or a flip that the camera did not report.
void check_mosaic(Length line, const Response& response, Mosaic mosaic) {
    const auto [red, green1, green2, blue] = response.rates;
    const bool greens_differ = std::abs(green1 - green2) > 0.2 * response.strongest();
    const bool swapped =
        (line >= 600_nm && line <= 680_nm && blue > red) || (line >= 430_nm && line <= 490_nm && red > blue);
    if (!greens_differ && !swapped) return;
    throw unsound(fmt::format("at {} the planes R, G1, G2, B read {:.0f} counts/s, which a {} sensor cannot give",
                              to_string(line), fmt::join(response.rates, ", "), name_of(mosaic)),
                  "Check the camera's Bayer pattern: an odd crop or a flip changes it");
}

/// The primaries, lit together, must give the sum of what they give alone.
void check_primaries(const Context& context, Rig& rig, const std::map<Subject, Response>& responses, Record& record) {
    const std::vector<Length>& primaries = context.optics.primaries;
    std::vector<Planes> alone;
    alone.reserve(primaries.size());
    for (const Length line : primaries) alone.push_back(responses.at(colour_subject(line)).rates);
    const ColourMatrix matrix = unmixing_matrix(alone, primaries);
    const Response together = measure_response(context, rig, primaries);
    double additivity = 0;
    for (std::size_t plane = 0; plane < 4; ++plane) {
        double sum = 0;
        for (const Planes& rates : alone) sum += rates[plane];
        additivity = std::max(additivity, std::abs(together.rates[plane] - sum) / together.strongest());
    }
    if (additivity > worst_additivity) {
        throw unsound(
            fmt::format("lit together, {} differ by {:.1f} % from the sum of each alone", listed(primaries),
                        100 * additivity),
            "Let the source settle, lower the filter's amplitudes, and check that the camera applies no gamma");
    }
    record.values = {{"condition_number", condition_number(alone)}, {"additivity", additivity}};
    Image& stored = record.arrays["W"] = Image({static_cast<int>(matrix.size()), 4});
    for (int line = 0; line < stored.rows(); ++line) {
        for (int plane = 0; plane < 4; ++plane)
            stored(line, plane) = static_cast<float>(matrix[line][plane] * std::ranges::max(alone[line]));
    }
    record.summary = fmt::format("W has the condition number {:.2f}; the lines add up within {:.2f} %",
                                 condition_number(alone), 100 * additivity);
}

bool has_primaries(const Context& context) {
    return context.optics.primaries.size() > 1 && context.optics.sensor.mosaic != Mosaic::mono;
}

Subject primaries_subject(const Context& context) { return {"colour", listed(context.optics.primaries)}; }

std::vector<Subject> subjects(const Context& context) {
    std::vector<Subject> subjects;
    for (const Length line : lines_of(context)) subjects.push_back(colour_subject(line));
    if (has_primaries(context)) subjects.push_back(primaries_subject(context));
    return subjects;
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const auto colour_record = [&](Subject subject) {
        return new_record(context, std::move(subject), {"camera.serial", "camera.region", "filter.serial"});
    };
    std::vector<Record> records;
    std::map<Subject, Response> responses;
    Plot plot{"Colour response", "Wavelength (nm)", "Share of the strongest plane", {}, {0, 1}};
    for (const char* name : plane_names) plot.series.push_back({name});
    for (const auto& [plane, style] : {std::pair(0, 1), {1, 2}, {2, 5}, {3, 0}}) plot.series[plane].style = style;
    for (const Length line : lines_of(context)) {
        const Response& response = responses[colour_subject(line)] = measure_response(context, rig, {&line, 1});
        check_mosaic(line, response, context.optics.sensor.mosaic);
        Record& record = records.emplace_back(colour_record(colour_subject(line)));
        for (std::size_t plane = 0; plane < 4; ++plane) {
            const double share = record.values[plane_names[plane]] = response.rates[plane] / response.strongest();
            record.values[plane_names[plane] + std::string("_error")] = response.errors[plane];
            record.summary += fmt::format("{}{} {:.3f}", plane > 0 ? ", " : "", plane_names[plane], share);
            plot.series[plane].points.push_back({line / 1_nm, share});
        }
    }
    if (has_primaries(context))
        check_primaries(context, rig, responses, records.emplace_back(colour_record(primaries_subject(context))));
    for (Record& record : records) record.plot = to_svg(plot);
    return records;
}

}  // namespace

const Procedure colour_procedure{"colour", subjects, run};

}  // namespace lightbench::calibration
