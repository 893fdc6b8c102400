#include "daemon/experiments/slm/comparison.hpp"

#include <opencv2/imgproc.hpp>

#include "calibration/reduction/counts.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/error.hpp"
#include "common/metrics.hpp"
#include "daemon/analysis/region.hpp"
#include "daemon/experiments/slm/views.hpp"

namespace lightbench::daemon::slm {
namespace {

constexpr Duration time_for_a_pixel = 1_us;

class Comparison final : public Analysis {
public:
    Comparison(std::string modulator, std::string camera, const Layout& layout, const Findings& findings,
               const twin::Twin& twin)
        : modulator_(std::move(modulator)),
          camera_(std::move(camera)),
          layout_(layout),
          crystal_(findings.modulator),
          beam_(CoarseGrid(layout).interpolated(findings.beam())),
          unmodulated_(CoarseGrid(layout).interpolated(findings.unmodulated)),
          twin_(twin) {
        // The twin's sensor is upright and covers the camera, which may be turned, mirrored or stretched.
        const auto upright = [&](double column, double row) {
            const auto [x, y] = findings.pose.frequency_at(column, row);
            return cv::Point2f(cv::Point2d(x, y) / layout.frequency_per_pixel());
        };
        const auto [rows, columns] = layout.sensor.shape;
        constexpr int margin = 4;
        const cv::Rect box = cv::boundingRect(std::vector{upright(0, 0), upright(columns, 0), upright(0, rows),
                                                          upright(columns, rows)}) +
                             cv::Size(2 * margin, 2 * margin) - cv::Point(margin, margin);
        const Length pitch = layout.sensor.pitch;
        const twin::Offset middle{pitch * (box.x + (box.width - 1) / 2.0), pitch * (box.y + (box.height - 1) / 2.0)};
        design_ = twin::fourier_design(layout.pixels, layout.pitch, layout.focal_length,
                                       {{box.height, box.width}, pitch, middle});
        const cv::Point2d corner = upright(0, 0) - cv::Point2f(box.tl());
        const cv::Vec4d matrix = cv::Vec4d(findings.pose.matrix.data()) / layout.frequency_per_pixel();
        to_upright_ = {matrix[0], matrix[1], corner.x, matrix[2], matrix[3], corner.y};
    }

    std::vector<std::string> inputs() const override { return {modulator_, camera_}; }
    std::vector<store::Column> outputs() const override { return {result_column(pcc_name)}; }
    Cost cost(const Observation& observation) const override {
        return {observation.kind == PointKind::dark ? 0_s : time_for_a_pixel * static_cast<double>(beam_.size())};
    }

    void compute(Observation& observation) override {
        const Capture* shown = observation.capture(modulator_);
        const Capture* seen = observation.capture(camera_);
        if (observation.kind == PointKind::dark || shown == nullptr || seen == nullptr) return;
        calibration::Counts counts(seen->frames, matching_darks(*seen), seen->format, {0, 0, seen->format.shape});
        counts.remove_hot_pixels();
        if (counts.count_clipped(counts.window(), [](int, int) { return true; }) > 0)
            throw Error(Cause::out_of_range, "the light clips, so it is not compared", "Set a shorter exposure");
        const auto score =
            pcc(counts.grey(counts.window(), 1).values(), predict(*shown->frames.front().pixels).values());
        if (!score) throw Error(Cause::out_of_range, "the frame is even, so it is not compared", "Check the light");
        observation.put(result_column(pcc_name), *score);
    }

private:
    Image predict(const RawImage& shown) const {
        Levels levels(shown.shape());
        flat(levels) = flat(shown).cast<std::uint8_t>();
        Field field = crystal_.transmission(levels);
        flat(field) = flat(field) * flat(beam_) + flat(unmodulated_);
        const Image upright = twin_.simulate(design_, field, {layout_.wavelength});
        Image image(layout_.sensor.shape);
        cv::warpAffine(calibration::mat_of(upright), calibration::mat_of(image), to_upright_,
                       {image.columns(), image.rows()}, cv::INTER_LANCZOS4 | cv::WARP_INVERSE_MAP);
        return image;
    }

    std::string modulator_;
    std::string camera_;
    Layout layout_;
    twin::Modulator crystal_;
    Field beam_;
    Field unmodulated_;
    const twin::Twin& twin_;
    twin::Design design_;
    cv::Matx23d to_upright_;
};

}  // namespace

std::shared_ptr<Analysis> make_comparison(std::string modulator, std::string camera, const Layout& layout,
                                          const Findings& findings, const twin::Twin& twin) {
    return std::make_shared<Comparison>(std::move(modulator), std::move(camera), layout, findings, twin);
}

}  // namespace lightbench::daemon::slm
