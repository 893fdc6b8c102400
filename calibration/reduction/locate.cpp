#include "calibration/reduction/locate.hpp"

#include <opencv2/imgproc.hpp>

#include "calibration/model.hpp"
#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/unmix.hpp"
#include "common/metrics.hpp"

namespace lightbench::calibration {
namespace {

/// The twin is computed once, this much finer than the sensor, and then moved by interpolation.
constexpr int oversampling = 2;
constexpr int spare_pixels = 12;
constexpr int tile = 32;

/// Square roots, since they give shot noise one size everywhere, and keep bright speckles from ruling the match.
cv::Mat_<float> softened(const cv::Mat& image, double blur) {
    cv::Mat result = image.clone();
    if (blur > 0) cv::GaussianBlur(image, result, {}, blur);
    cv::sqrt(cv::max(result, 0), result);
    return result;
}

class Matcher {
public:
    Matcher(const Sighting& sighting, const twin::Twin& twin)
        : sighting_(sighting),
          matrix_(unmixing_matrix({&sighting.response, 1}, {&sighting.light.wavelength, 1})),
          grey_(channels_of(sighting.rates, sighting.sensor.mosaic, matrix_).front()) {
        twin::Design design = sighting.design;
        const auto covering = [&](int cells) { return static_cast<int>(cells * (design.output.pitch / pitch())); };
        field_ = {covering(design.output.pixels.rows), covering(design.output.pixels.columns)};
        design.output.pixels = {oversampling * (field_.rows + 2 * spare_pixels),
                                oversampling * (field_.columns + 2 * spare_pixels)};
        design.output.pitch = pitch() / oversampling;
        // Each value becomes the mean over a sensor pixel that is centred half a fine pixel before it.
        cv::blur(mat_of(twin.simulate(design, sighting.object, sighting.light)), fine_, {oversampling, oversampling});
    }

    /// The best match among coarse copies of the two images.
    Placement search(std::span<const Orientation> orientations) const {
        const int binning = std::max(1, std::min(field_.rows, field_.columns) / 64);
        const auto binned = [&](const cv::Mat& image) {
            cv::Mat result;
            cv::resize(image(cv::Rect(0, 0, image.cols / binning * binning, image.rows / binning * binning)), result,
                       {image.cols / binning, image.rows / binning}, 0, 0, cv::INTER_AREA);
            return softened(result, 0.7);
        };
        const Shape shape{field_.rows / binning * binning, field_.columns / binning * binning};
        const int border = std::max(shape.rows, shape.columns) / binning / 2;
        Placement best;
        double best_score = -2;
        for (const Orientation& orientation : orientations) {
            const Image upright = orientation.upright(grey_);
            cv::Mat frame;
            cv::copyMakeBorder(binned(mat_of(upright)), frame, border, border, border, border, cv::BORDER_REPLICATE);
            for (const Angle rotation : {0_deg, -4_deg, 4_deg, -8_deg, 8_deg}) {
                cv::Mat scores;
                cv::matchTemplate(frame, binned(light_on({shape, pitch(), {}, rotation})), scores,
                                  cv::TM_CCOEFF_NORMED);
                double score = 0;
                cv::Point corner;
                cv::minMaxLoc(scores, nullptr, &score, nullptr, &corner);
                if (score <= best_score) continue;
                const double x = (upright.columns() - shape.columns) / 2.0 - (corner.x - border) * binning;
                const double y = (upright.rows() - shape.rows) / 2.0 - (corner.y - border) * binning;
                best = {turned({x * pitch(), y * pitch()}, rotation), rotation, orientation};
                best_score = score;
            }
        }
        return best;
    }

    /// Gauss-Newton steps on offset, rotation, brightness and background, from blurred images to sharp ones.
    Located refine(const Placement& start) const {
        Located located{start};
        for (const double blur : {4.0, 1.5, 0.0}) {
            const Placement anchor = located.placement;
            const FieldMap map = map_for(anchor);
            const cv::Mat_<float> capture = softened(captured(map), blur);
            // A step of 1 in each parameter moves the field's edge by about a pixel.
            const Angle turn = 2_rad / std::max(field_.rows, field_.columns);
            const auto predict = [&](const cv::Vec3d& step) {
                twin::OutputPlane plane = map.sensor_plane();
                const twin::Offset lever =
                    turned({plane.offset.x - anchor.offset.x, plane.offset.y - anchor.offset.y}, step[2] * turn);
                plane.offset = {anchor.offset.x + step[0] * pitch() + lever.x,
                                anchor.offset.y + step[1] * pitch() + lever.y};
                plane.rotation += step[2] * turn;
                return softened(predicted(plane, anchor.orientation), blur);
            };
            cv::Vec3d at;
            cv::Vec3d errors;
            for (int iteration = 0; iteration < 8; ++iteration) {
                const cv::Vec3d step = solve_step(capture, at, predict, errors);
                at += step / std::max(1.0, cv::norm(step) / (1 + blur));
                if (cv::norm(step) < 0.01 + blur / 20) break;
            }
            located = {{{anchor.offset.x + at[0] * pitch(), anchor.offset.y + at[1] * pitch()},
                        anchor.rotation + at[2] * turn,
                        anchor.orientation},
                       {errors[0] * pitch(), errors[1] * pitch()},
                       errors[2] * turn};
        }
        score(located);
        return located;
    }

private:
    Length pitch() const { return sighting_.sensor.pitch; }

    /// In the field's own coordinates, as the fine image is.
    FieldMap map_for(const Placement& placement) const {
        return {sighting_.sensor, {sighting_.design.output.pixels, sighting_.design.output.pitch}, placement};
    }

    cv::Mat captured(const FieldMap& map) const { return mat_of(grey_)(rectangle(map.window())); }

    cv::Mat light_on(const twin::OutputPlane& plane) const {
        const double cosine = oversampling * std::cos(plane.rotation.si());
        const double sine = oversampling * std::sin(plane.rotation.si());
        const double x = (plane.pixels.columns - 1) / 2.0;
        const double y = (plane.pixels.rows - 1) / 2.0;
        const cv::Matx23d to_fine(
            cosine, -sine, fine_.cols / 2.0 + oversampling * (plane.offset.x / pitch()) - cosine * x + sine * y, sine,
            cosine, fine_.rows / 2.0 + oversampling * (plane.offset.y / pitch()) - sine * x - cosine * y);
        cv::Mat light;
        cv::warpAffine(fine_, light, to_fine, {plane.pixels.columns, plane.pixels.rows},
                       cv::INTER_CUBIC | cv::WARP_INVERSE_MAP, cv::BORDER_REPLICATE);
        return light;
    }

    /// Through the colour filters and the same reduction as the capture.
    cv::Mat predicted(const twin::OutputPlane& plane, const Orientation& orientation) const {
        const Image light = orientation.as_framed(image_of(light_on(plane)));
        Image mosaic(light.shape());
        add_as_sensed(light, sighting_.response, 1, sighting_.sensor.mosaic, mosaic);
        return mat_of(channels_of(mosaic, sighting_.sensor.mosaic, matrix_).front()).clone();
    }

    template <class Predict>
    static cv::Vec3d solve_step(const cv::Mat_<float>& capture, const cv::Vec3d& at, Predict predict,
                                cv::Vec3d& errors) {
        using Vector = cv::Vec<double, 5>;
        using Matrix = cv::Matx<double, 5, 5>;
        constexpr double probe = 0.25;
        std::vector<cv::Mat_<float>> columns;
        for (const cv::Vec3d& change : {cv::Vec3d(probe, 0, 0), {0, probe, 0}, {0, 0, probe}}) {
            columns.emplace_back((predict(at + change) - predict(at - change)) / (2 * probe));
        }
        columns.push_back(predict(at));
        const int tiles_across = capture.cols / tile + 1;
        std::vector<std::pair<Matrix, Vector>> tiles(tiles_across * (capture.rows / tile + 1));
        for (int y = 0; y < capture.rows; ++y) {
            for (int x = 0; x < capture.cols; ++x) {
                const Vector row(columns[0](y, x), columns[1](y, x), columns[2](y, x), columns[3](y, x), 1);
                auto& [normal, right] = tiles[y / tile * tiles_across + x / tile];
                normal += row * row.t();
                right += row * capture(y, x);
            }
        }
        Matrix normal;
        Vector right;
        for (const auto& part : tiles) {
            normal += part.first;
            right += part.second;
        }
        const Matrix inverse = normal.inv(cv::DECOMP_SVD);
        const Vector solution = inverse * right;
        // From the scatter among tiles, because a model that is wrong errs alike in neighbouring pixels.
        Vector variance;
        for (const auto& part : tiles) {
            const Vector pull = inverse * (part.second - part.first * solution);
            variance += pull.mul(pull);
        }
        const double brightness = std::max(solution[3], 1e-30);
        errors = cv::Vec3d(std::sqrt(variance[0]), std::sqrt(variance[1]), std::sqrt(variance[2])) / brightness;
        return cv::Vec3d(solution[0], solution[1], solution[2]) / brightness;
    }

    void score(Located& located) const {
        const FieldMap map = map_for(located.placement);
        const Image capture = image_of(captured(map));
        const Image twin = image_of(predicted(map.sensor_plane(), map.orientation()));
        located.pcc_on_sensor = pcc(capture.values(), twin.values()).value_or(0);
        located.pcc_on_field = pcc(map.resample(capture).values(), map.resample(twin).values()).value_or(0);
        cv::Mat sums;
        cv::reduce(mat_of(twin), sums, 1, cv::REDUCE_SUM);
        cv::Point brightest;
        cv::minMaxLoc(sums, nullptr, nullptr, nullptr, &brightest);
        mat_of(twin).row(brightest.y).copyTo(located.twin_profile);
        mat_of(capture)
            .row(brightest.y)
            .convertTo(located.capture_profile, CV_32F, sum_of(twin.values()) / sum_of(capture.values()));
    }

    const Sighting& sighting_;
    ColourMatrix matrix_;
    Image grey_;
    Shape field_;  ///< In sensor pixels.
    cv::Mat fine_;
};

}  // namespace

Located locate(const Sighting& sighting, const twin::Twin& twin, std::optional<Orientation> orientation) {
    const Matcher matcher(sighting, twin);
    return matcher.refine(
        matcher.search(orientation ? std::span<const Orientation>(&*orientation, 1) : all_orientations()));
}

std::optional<std::array<double, 2>> shift_between(const Image& image, const Image& target) {
    cv::Mat smooth;
    cv::GaussianBlur(mat_of(target), smooth, {}, 1);
    std::array<cv::Mat, 3> columns{cv::Mat(), cv::Mat(), smooth};
    cv::Sobel(smooth, columns[0], CV_32F, 1, 0, 1, -0.5);
    cv::Sobel(smooth, columns[1], CV_32F, 0, 1, 1, -0.5);
    cv::Mat seen;
    cv::GaussianBlur(mat_of(image), seen, {}, 1);
    cv::Matx33d normal;
    cv::Vec3d right;
    for (int row = 0; row < 3; ++row) {
        right[row] = columns[row].dot(seen);
        for (int column = 0; column < 3; ++column) normal(row, column) = columns[row].dot(columns[column]);
    }
    const cv::Vec3d solution = normal.solve(right, cv::DECOMP_CHOLESKY);
    if (!(solution[2] > 0)) return std::nullopt;
    return std::array{solution[0] / solution[2], solution[1] / solution[2]};
}

}  // namespace lightbench::calibration
