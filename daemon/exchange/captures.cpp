#include "daemon/exchange/captures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/model.hpp"
#include "calibration/procedure.hpp"
#include "calibration/procedures/fitting.hpp"
#include "calibration/stored_captures.hpp"
#include "daemon/exchange/records_file.hpp"

namespace lightbench::daemon::exchange {
namespace {

constexpr std::size_t most_dark_frames = 16;

int padding_of(const Setup& setup) { return setup.padded ? 16 - setup.sensor.bits : 0; }

Pixels to_pixels(const Image& image, const Setup& setup) {
    const auto refuse = [](std::string problem, std::string remedy) {
        return Error(Cause::bad_input, std::move(problem), std::move(remedy));
    };
    const SensorFormat& sensor = setup.sensor;
    if (image.shape() != sensor.shape) {
        throw refuse(fmt::format("it has {} x {} pixels, and the first capture {} x {}", image.rows(), image.columns(),
                                 sensor.shape.rows, sensor.shape.columns),
                     "Import each region apart");
    }
    if (sensor.floats) {
        const auto floats = std::make_shared<Image>(image);
        for (float& value : floats->values()) value = static_cast<float>(setup.unit.to_si(value));
        return floats;
    }
    const int shift = padding_of(setup);
    const auto limit = static_cast<float>(1 << (sensor.bits + shift));
    // Scaling to 16 bits, as some programs do, can leave a 1 in the spare bits of a dim pixel.
    const auto uses_spare_bits = [&](float level) { return std::fmod(level, static_cast<float>(1 << shift)) > 1; };
    if (shift > 0 && std::ranges::max(image.values()) < static_cast<float>(1 << sensor.bits) &&
        std::ranges::any_of(image.values(), uses_spare_bits)) {
        throw refuse("its values lie in the low bits", "Remove 'padded: true' from the sensor");
    }
    const auto raw = std::make_shared<RawImage>(image.shape());
    std::ranges::transform(image.values(), raw->data(), [&](float level) {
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
    FolderRig(const std::vector<CaptureRow>& rows, FrameReader& frames) : rows_(rows), frames_(frames) {}

    std::vector<Frame> measure(const calibration::Shot& shot) override {
        if (shot.scene.lines.empty()) return dark(shot.exposure.value_or(1_s));
        if (const CaptureRow* row = find(shot.scene)) return frames_.read(*row);
        throw lacking(shot.scene);
    }

    Error lacking(const calibration::Scene& scene) const {
        const char* view = scene.backward ? "backward" : "forward";
        return {Cause::calibration,
                fmt::format("calibrating needs a capture{} at {}, {}",
                            scene.object.empty() ? "" : " of '" + scene.object + "'",
                            calibration::listed(calibration::wavelengths_of(scene)),
                            scene.device_in ? view : "with the device out"),
                "Add one to the table",
                {rows_.front().place.file}};
    }

    double read(const calibration::Shot&, const std::string& parameter) override {
        throw Error(Cause::calibration, "captures hold no readings of " + parameter);
    }
    void rest(const std::string&) override {}
    void check_running() override {}

    /// A scene with no object takes any.
    const CaptureRow* find(const calibration::Scene& scene) const {
        const auto found = std::ranges::find_if(rows_, [&](const CaptureRow& row) {
            if (!row.lit) return false;
            const calibration::Scene& own = row.lit->scene;
            return (scene.object.empty() || own.object == scene.object) && own.device_in == scene.device_in &&
                   own.backward == scene.backward && std::ranges::is_permutation(own.lines, scene.lines);
        });
        return found == rows_.end() ? nullptr : &*found;
    }

private:
    std::vector<Frame> dark(Duration wanted) {
        std::vector<const CaptureRow*> darks;
        for (const CaptureRow& row : rows_) {
            if (row.kind == PointKind::dark) darks.push_back(&row);
        }
        std::ranges::stable_sort(darks, {}, [&](const CaptureRow* row) { return abs(row->exposure - wanted); });
        std::vector<Frame> frames;
        for (const CaptureRow* row : darks) {
            if (row->exposure != darks.front()->exposure || frames.size() >= most_dark_frames) break;
            std::ranges::move(frames_.read(*row), std::back_inserter(frames));
        }
        const Pixels black = frames.empty() ? frames_.black(rows_.front()) : nullptr;
        if (frames.empty() && !black) {
            throw Error(Cause::calibration, "there is no dark capture",
                        "Add one, with the kind 'dark', or give the sensor's 'black' level in optics.yaml",
                        {rows_.front().place.file});
        }
        if (frames.empty()) frames.push_back({black, wanted});
        // The noise is found from the difference of two frames. With one it reads 0, and the frame is subtracted as it
        // is.
        if (frames.size() == 1) frames.push_back(frames.front());
        return frames;
    }

    const std::vector<CaptureRow>& rows_;
    FrameReader& frames_;
};

std::vector<calibration::StoredCapture> captures_in(const std::vector<CaptureRow>& rows, FrameReader& frames) {
    std::vector<calibration::StoredCapture> captures;
    const CaptureRow* dark = nullptr;
    for (const CaptureRow& row : rows) {
        if (row.kind == PointKind::dark) dark = &row;
        if (!row.lit) continue;
        captures.push_back({row.lit->scene, row.file.filename(), row.held_out,
                            [&frames, &row] { return frames.read(row); },
                            [&frames, dark] { return dark != nullptr ? frames.read(*dark) : std::vector<Frame>(); }});
    }
    return captures;
}

/// Finds the dark level and the colours, and refuses a table that lacks a view of its calibration object.
void calibrate_sensor(calibration::Context& context, std::span<const calibration::StoredCapture> captures,
                      FolderRig& rig) {
    calibration::Optics& optics = context.optics;
    std::set<Length> lines;
    for (const calibration::StoredCapture& capture : captures) {
        optics.can_take_out = optics.can_take_out || !capture.scene.device_in;
        for (const SpectralLine& line : capture.scene.lines) lines.insert(line.wavelength);
    }
    context.wavelengths.assign(lines.begin(), lines.end());
    if (rig.find(calibration::calibration_scene(context, optics.primaries, true)) == nullptr) optics.primaries.clear();
    for (const calibration::Procedure* procedure : {&calibration::dark_procedure, &calibration::colour_procedure}) {
        for (const calibration::Record& record : procedure->run(context, rig)) calibration::put(context, record);
    }
    if (optics.calibration_object.empty()) return;
    for (const auto view : calibration::all_views) {
        const auto candidates = calibration::candidates_for(optics, captures, view);
        const auto is_target = [&](const auto* capture) { return capture->scene.object == optics.calibration_object; };
        if (!candidates.empty() && std::ranges::none_of(candidates, is_target))
            throw rig.lacking(
                calibration::scene_in(view, optics.calibration_object, calibration::middle_line(context)));
    }
}

}  // namespace

std::vector<Frame> FrameReader::read(const CaptureRow& row) {
    if (row.file != path_) pages_ = read_frames(FileSet().open(row.file, row.place));
    path_ = row.file;
    std::vector<Frame> frames;
    try {
        check_layout(pages_.stack, setup_.sensor);
        require_agreement(pages_, setup_.sensor.mosaic,
                          setup_.black ? std::optional(*setup_.black << padding_of(setup_)) : std::nullopt);
        const std::span<const Image> all = pages_.stack.images;
        if (row.page >= all.size()) {
            throw Error(Cause::bad_input, fmt::format("it has no page {}", *row.page + 1),
                        fmt::format("Its pages count from 1 to {}", all.size()));
        }
        if (!row.page && !pages_.unlike_pages.empty()) {
            throw Error(Cause::bad_input,
                        fmt::format("it has {}, which would be averaged as repeats", pages_.unlike_pages),
                        "Give each a row, with ':channel=1' or ':slice=1' after the file's name or with the column "
                        "'page'. If they are repeats, add ':pages=repeats' to the name");
        }
        for (const Image& image : row.page ? all.subspan(*row.page, 1) : all)
            frames.push_back({to_pixels(image, setup_), row.exposure});
    } catch (const Error& error) {
        throw error.about(row.file.filename().string()).at(row.place);
    }
    return frames;
}

Pixels FrameReader::black(const CaptureRow& row) {
    read(row);
    if (!pages_.black)
        return setup_.black ? Pixels(std::make_shared<RawImage>(setup_.sensor.shape, *setup_.black)) : nullptr;
    const auto scale = static_cast<float>(1 << padding_of(setup_));
    Image levels = black_frame(pages_);
    for (float& level : levels.values()) level = scale * std::round(level / scale);
    return to_pixels(levels, setup_);
}

calibration::Records calibrate_from(const std::vector<CaptureRow>& rows, FrameReader& frames, twin::Twin& twin) {
    const Setup& setup = frames.setup();
    calibration::Context context{.optics = setup.optics.value(), .records = setup.records, .twin = twin};
    const std::vector<calibration::StoredCapture> captures = captures_in(rows, frames);
    if (captures.empty()) return context.records;
    if (context.records.empty()) {
        FolderRig rig(rows, frames);
        calibrate_sensor(context, captures, rig);
    } else {
        try {
            require_same_counts(context.records, captures.front().frames(), captures.front().dark());
        } catch (const Error& error) {
            throw error.about(captures.front().name).at({rows.front().place.file});
        }
    }
    const auto is_registration = [](const auto& entry) { return entry.first.kind == "registration"; };
    if (std::ranges::none_of(context.records, is_registration)) {
        for (const calibration::Record& record : calibration::register_captures(context, captures))
            calibration::put(context, record);
    }
    return context.records;
}

}  // namespace lightbench::daemon::exchange
