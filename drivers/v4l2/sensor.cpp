#include "drivers/v4l2/sensor.hpp"

#include <algorithm>
#include <cmath>

#include "drivers/ranges.hpp"

namespace lightbench::drivers::v4l2 {

SensorControls::SensorControls(const Node& node, Shape shape, std::optional<Duration> line_time,
                               std::optional<Duration> interval)
    : node_(node), shape_(shape), interval_(interval) {
    for (const auto& [id, manual] : {std::pair<std::uint32_t, int>(V4L2_CID_EXPOSURE_AUTO, V4L2_EXPOSURE_MANUAL),
                                     {V4L2_CID_AUTOGAIN, 0},
                                     {V4L2_CID_AUTO_WHITE_BALANCE, 0},
                                     {V4L2_CID_TEST_PATTERN, 0}}) {
        if (node.control(id) && node.get(id) != manual) node.set(id, manual);
    }
    // Controls outlive the program that set them, and this one multiplies the raw values.
    if (const auto digital = node.control(V4L2_CID_DIGITAL_GAIN);
        digital && node.get(digital->id) != digital->default_value)
        node.set(digital->id, digital->default_value);
    gain_ = node.control(V4L2_CID_ANALOGUE_GAIN);
    if (!gain_) gain_ = node.control(V4L2_CID_GAIN);
    exposure_ = node.control(V4L2_CID_EXPOSURE_ABSOLUTE);
    if (!exposure_) count_in_lines(line_time);
    least_ = std::max<std::int64_t>(exposure_->minimum, 1);
    most_ = blanking_ ? shape.rows + blanking_->maximum - margin_ : exposure_->maximum;
    // The control takes and reads back a longer time, but the frame's interval cuts the exposure short.
    if (interval && exposure_->id == V4L2_CID_EXPOSURE_ABSOLUTE)
        most_ = std::clamp(static_cast<std::int64_t>(*interval / step_ + 1e-6), least_, std::max(least_, most_));
}

void SensorControls::count_in_lines(std::optional<Duration> line_time) {
    exposure_ = node_.control(V4L2_CID_EXPOSURE);
    if (!exposure_) {
        throw Error(Cause::instrument, node_.path() + " has no exposure control",
                    "Name the sensor's sub-device with 'sensor: /dev/v4l-subdevN'; 'media-ctl -p' lists them");
    }
    if (!line_time) {
        const auto rate = node_.control(V4L2_CID_PIXEL_RATE) ? node_.get(V4L2_CID_PIXEL_RATE) : 0;
        if (rate <= 0 || !node_.control(V4L2_CID_HBLANK)) {
            throw Error(Cause::instrument, "the sensor counts its exposure in lines, and does not say how long one is",
                        "Give 'line_time' from its data sheet");
        }
        line_time = 1_s * static_cast<double>(shape_.columns + node_.get(V4L2_CID_HBLANK)) / static_cast<double>(rate);
    }
    step_ = *line_time;
    blanking_ = node_.control(V4L2_CID_VBLANK);
    if (blanking_ && (blanking_->flags & V4L2_CTRL_FLAG_READ_ONLY) != 0) blanking_.reset();
    if (!blanking_) return;
    // Most drivers lower the exposure's maximum to fit the frame. Where it is fixed, the margin is libcamera's usual
    // one.
    margin_ = shape_.rows + node_.get(V4L2_CID_VBLANK) - exposure_->maximum;
    if (margin_ < 0) margin_ = 4;
    // A sub-device does not give its name, but only the IMX296 has these two numbers.
    if (exposure_->maximum == 0xFFFFF && abs(step_ - 14.815_us) < 0.01_us) extra_ = 14.26_us;
}

Duration SensorControls::frame_time() const {
    if (exposure_->id == V4L2_CID_EXPOSURE_ABSOLUTE) return interval_.value_or(1_s / 30);
    return step_ * static_cast<double>(shape_.rows + (blanking_ ? blanking_->default_value : 0));
}

Duration SensorControls::exposure() const { return step_ * static_cast<double>(node_.get(exposure_->id)) + extra_; }

Duration SensorControls::set_exposure(Duration wanted) const {
    const std::int64_t steps = std::clamp<std::int64_t>(std::llround((wanted - extra_) / step_), least_, most_);
    // The frame's length limits the exposure, so it goes first.
    if (blanking_) {
        const auto lines = std::max<std::int64_t>(steps + margin_ - shape_.rows, blanking_->default_value);
        node_.set(V4L2_CID_VBLANK, lines);
    }
    node_.set(exposure_->id, steps);
    const Duration held = exposure();
    if (abs(held - wanted) > step_ * static_cast<double>(std::max<std::uint64_t>(exposure_->step, 1))) {
        throw Error(Cause::out_of_range, "the sensor took " + to_string(held) + " for " + to_string(wanted),
                    "Choose another exposure");
    }
    return held;
}

double SensorControls::gain() const { return static_cast<double>(node_.get(gain_->id)); }

void SensorControls::set_gain(std::optional<double> wanted) const {
    if (!gain_ && !wanted) return;
    if (!gain_) throw Error(Cause::instrument, node_.path() + " has no gain control", "Leave 'gain' out");
    const double code = wanted.value_or(static_cast<double>(gain_->default_value));
    require_within("the gain", code, {static_cast<double>(gain_->minimum), static_cast<double>(gain_->maximum)},
                   Dimension::number);
    node_.set(gain_->id, std::llround(code));
    if (gain() != code) {
        throw Error(Cause::out_of_range, "the sensor rounds the gain to " + format_si(gain(), Dimension::number),
                    "Give one of its own codes");
    }
}

}  // namespace lightbench::drivers::v4l2
