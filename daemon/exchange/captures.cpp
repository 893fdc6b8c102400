#include "daemon/exchange/captures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/model.hpp"
#include "calibration/procedure.hpp"
#include "common/array_file.hpp"

namespace lightbench::daemon::exchange {
namespace {

constexpr std::size_t most_dark_frames = 16;

RawImage to_raw(const Image& image, const Setup& setup) {
    const auto refuse = [](std::string problem, std::string remedy) {
        return Error(Cause::bad_input, std::move(problem), std::move(remedy));
    };
    const SensorFormat& sensor = setup.sensor;
    if (image.shape() != sensor.shape) {
        throw refuse(fmt::format("it has {} x {} pixels, and the first capture {} x {}", image.rows(), image.columns(),
                                 sensor.shape.rows, sensor.shape.columns),
                     "Import each region apart");
    }
    const int shift = setup.padded ? 16 - sensor.bits : 0;
    const auto limit = static_cast<float>(1 << (sensor.bits + shift));
    // Scaling to 16 bits, as some programs do, can leave a 1 in the spare bits of a dim pixel.
    const auto uses_spare_bits = [&](float level) { return std::fmod(level, static_cast<float>(1 << shift)) > 1; };
    if (shift > 0 && std::ranges::max(image.values()) < static_cast<float>(1 << sensor.bits) &&
        std::ranges::any_of(image.values(), uses_spare_bits)) {
        throw refuse("its values lie in the low bits", "Remove 'padded: true' from the sensor");
    }
    RawImage raw(image.shape());
    std::ranges::transform(image.values(), raw.data(), [&](float level) {
        if (level >= limit) {
            throw refuse(fmt::format("it has the value {}, which {} bits cannot hold", level, sensor.bits),
                         "Correct the sensor's 'bits', or add 'padded: true' if they are the top bits of 16");
        }
        if (level < 0 || static_cast<float>(static_cast<int>(level)) != level)
            throw refuse(fmt::format("it has the value {}, so it is not raw", level), "Import the camera's own counts");
        return static_cast<std::uint16_t>(static_cast<int>(level) >> shift);
    });
    return raw;
}

void check_layout(const Stack<float>& stack, const SensorFormat& sensor) {
    const Shape shape = stack.images.front().shape();
    if (stack.is_stack && shape.columns <= 4 && shape.rows > 4 && stack.images.size() > 4) {
        throw Error(Cause::bad_input,
                    fmt::format("its shape ({}, {}, {}) seems to end with colour channels", stack.images.size(),
                                shape.rows, shape.columns),
                    "Save the raw mosaic as (rows, columns), or a stack as (frames, rows, columns)");
    }
    if (stack.full_scale == 255 && sensor.bits > 8) {
        throw Error(Cause::bad_input, fmt::format("it has 8 bits, and the sensor {}", sensor.bits),
                    "Import the camera's own counts, or give the sensor 'bits: 8'");
    }
}

/// Answers a procedure with the captures that come nearest to what it asks for.
class FolderRig final : public calibration::Rig {
public:
    FolderRig(const std::vector<CaptureRow>& rows, const Setup& setup) : rows_(rows), setup_(setup) {}

    std::vector<Frame> measure(const calibration::Shot& shot) override {
        if (shot.scene.lines.empty()) return dark(shot.exposure.value_or(1_s));
        if (const CaptureRow* row = find(shot.scene)) return read_frames(*row, setup_);
        std::vector<std::string> lines;
        lines.reserve(shot.scene.lines.size());
        for (const SpectralLine& line : shot.scene.lines) lines.push_back(to_string(line.wavelength));
        const char* view = shot.scene.backward ? "backward" : "forward";
        throw Error(Cause::calibration,
                    fmt::format("calibrating needs a capture of '{}' at {}, {}", shot.scene.object,
                                fmt::join(lines, ", "), shot.scene.device_in ? view : "with the device out"),
                    "Add one to the table", {rows_.front().place.file});
    }

    double read(const calibration::Shot&, const std::string& parameter) override {
        throw Error(Cause::calibration, "captures hold no readings of " + parameter);
    }
    void rest(const std::string&) override {}
    void check_running() override {}

    const CaptureRow* find(const calibration::Scene& scene) const {
        const auto found = std::ranges::find_if(rows_, [&](const CaptureRow& row) {
            if (!row.point.view) return false;
            const calibration::Scene& own = row.point.view->scene;
            return own.object == scene.object && own.device_in == scene.device_in && own.backward == scene.backward &&
                   std::ranges::is_permutation(own.lines, scene.lines);
        });
        return found == rows_.end() ? nullptr : &*found;
    }

private:
    std::vector<Frame> dark(Duration wanted) const {
        std::vector<const CaptureRow*> darks;
        for (const CaptureRow& row : rows_) {
            if (row.point.kind == StepKind::dark) darks.push_back(&row);
        }
        std::ranges::stable_sort(darks, {}, [&](const CaptureRow* row) { return abs(row->exposure - wanted); });
        std::vector<Frame> frames;
        for (const CaptureRow* row : darks) {
            if (row->exposure != darks.front()->exposure || frames.size() >= most_dark_frames) break;
            std::ranges::move(read_frames(*row, setup_), std::back_inserter(frames));
        }
        if (frames.empty() && !setup_.black) {
            throw Error(Cause::calibration, "there is no dark capture",
                        "Add one, with the kind 'dark', or give the sensor's 'black' level in optics.yaml",
                        {rows_.front().place.file});
        }
        if (frames.empty()) frames.push_back({std::make_shared<RawImage>(setup_.sensor.shape, *setup_.black), wanted});
        // The noise is found from the difference of two frames. With one it reads 0, and the frame is subtracted as it
        // is.
        if (frames.size() == 1) frames.push_back(frames.front());
        return frames;
    }

    const std::vector<CaptureRow>& rows_;
    const Setup& setup_;
};

}  // namespace

std::vector<Frame> read_frames(const CaptureRow& row, const Setup& setup) {
    const Stack<float> stack = read_images(FileSet().open(row.file, row.place));
    std::vector<Frame> frames;
    try {
        check_layout(stack, setup.sensor);
        for (const Image& image : stack.images)
            frames.push_back({std::make_shared<RawImage>(to_raw(image, setup)), row.exposure});
    } catch (const Error& error) {
        throw error.about(row.file.filename().string()).at(row.place);
    }
    return frames;
}

calibration::Records calibrate_from(const std::vector<CaptureRow>& rows, const Setup& setup, twin::Twin& twin) {
    calibration::Brief brief{.optics = setup.optics.value(), .twin = twin};
    calibration::Optics& optics = brief.optics;
    std::set<Length> lines;
    for (const CaptureRow& row : rows) {
        if (!row.point.view) continue;
        const calibration::Scene& scene = row.point.view->scene;
        optics.can_turn = optics.can_turn || scene.backward;
        optics.can_take_out = optics.can_take_out || !scene.device_in;
        for (const SpectralLine& line : scene.lines) lines.insert(line.wavelength);
    }
    if (lines.empty()) return {};
    FolderRig rig(rows, setup);
    calibration::Scene primaries{.object = optics.calibration_object, .device_in = !optics.can_take_out};
    for (const Length line : optics.primaries) primaries.lines.push_back({line});
    if (rig.find(primaries) == nullptr) optics.primaries.clear();

    for (const char* name : {"dark", "colour", "registration"}) {
        brief.wavelengths.assign(lines.begin(), lines.end());
        // Any one line serves to register.
        for (const Length line : lines) {
            if (name == std::string_view("registration") && rig.find({optics.calibration_object, {{line}}}) != nullptr)
                brief.wavelengths = {line};
        }
        const auto procedure = std::ranges::find(calibration::all_procedures(), name, &calibration::Procedure::name);
        for (calibration::Record& record : procedure->run(brief, rig)) {
            const calibration::Subject subject = record.subject;
            brief.records[subject] = std::make_shared<calibration::Record>(std::move(record));
        }
    }
    return brief.records;
}

}  // namespace lightbench::daemon::exchange
