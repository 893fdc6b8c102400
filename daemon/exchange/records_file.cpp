#include "daemon/exchange/records_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/json.hpp"
#include "common/npy_bytes.hpp"
#include "daemon/experiments/optics/optics_file.hpp"

namespace lightbench::daemon::exchange {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* recalibrate = "or remove 'records' from optics.yaml, to calibrate from the captures";

/// An import knows nothing of where its frames lay on the whole sensor.
std::string text_of(const SensorFormat& sensor) {
    return fmt::format("{} x {} pixels of {}, {}, {} bits", sensor.shape.rows, sensor.shape.columns,
                       to_string(sensor.pitch), name_of(sensor.mosaic), sensor.bits);
}

calibration::Record record_in(const Json& entry, const fs::path& folder) {
    calibration::Record record{.subject = {entry.at("kind"), entry.at("key")}, .summary = entry.at("summary")};
    for (const auto& [name, value] : entry.at("values").items())
        record.values[name] = value.is_null() ? NAN : value.get<double>();
    // Read apart from the set, since the store keeps them as calibrations.
    for (const auto& [name, path] : entry.at("arrays").items())
        record.arrays[name] = read_image(File::read(folder / path.get<std::string>()));
    return record;
}

}  // namespace

void write_records(const calibration::Records& records, const SensorFormat& sensor, const twin::Design& design,
                   const fs::path& folder) {
    fs::create_directory(folder);
    const std::string digest = digest_of(design);
    Json list = Json::array();
    int count = 0;
    for (const auto& [subject, record] : records) {
        std::map<std::string, std::string> arrays;
        for (const auto& [name, array] : record->arrays)
            write_file(folder / (arrays[name] = fmt::format("{}.npy", ++count)), encode_npy(array));
        list.push_back({{"kind", subject.kind},
                        {"key", subject.key},
                        {"sensor", text_of(sensor)},
                        {"design", digest},
                        {"values", record->values},
                        {"arrays", arrays},
                        {"summary", record->summary}});
    }
    write_file(folder / "records.json", dumped(list, 2));
}

calibration::Records read_records(const File& file, const SensorFormat& sensor, calibration::Optics& optics) {
    calibration::Records records;
    const std::string digest = digest_of(optics.design);
    try {
        for (const Json& entry : Json::parse(file.bytes())) {
            if (const std::string made_for = entry.value("sensor", text_of(sensor)); made_for != text_of(sensor)) {
                throw Error(
                    Cause::calibration,
                    fmt::format("these calibrations are for {}, and the captures have {}", made_for, text_of(sensor)),
                    fmt::format("Describe the sensor as it was exported, with 'padded: true' for values that "
                                "were shifted to 16 bits; {}",
                                recalibrate),
                    {file.path()});
            }
            if (!entry.contains("design")) optics = under(twin::ReliefOptics::thin, std::move(optics));
            calibration::Record record = record_in(entry, fs::path(file.path()).parent_path());
            const calibration::Subject subject = record.subject;
            const bool is_of_design =
                subject.kind == "twin" || subject.kind == "alignment" || subject.kind == "registration";
            if (!is_of_design || entry.value("design", digest) == digest)
                records[subject] = std::make_shared<calibration::Record>(std::move(record));
        }
    } catch (const Json::exception& failure) {
        throw Error(Cause::bad_input, fmt::format("these are not calibrations ({})", failure.what()),
                    "Use the file as 'lightbench export' wrote it", {file.path()});
    }
    return records;
}

void require_same_counts(const calibration::Records& records, std::span<const Frame> frames,
                         std::span<const Frame> dark) {
    const auto& known = require(records, {"dark", ""}).values;
    const double noise = known.at("read_noise");
    const std::span<const std::uint16_t> counts = frames.front().pixels->values();
    const auto [least, most] = std::ranges::minmax(counts);
    unsigned bits_in_use = 0;
    for (const std::uint16_t count : counts) bits_in_use |= count;
    // A sensor's noise is never far under one step of its counts.
    if (const int step = 1 << std::countr_zero(bits_in_use | 1U << 16);
        least < most && step > 1 && noise > 0 && noise < step / 3.0) {
        throw Error(Cause::calibration,
                    fmt::format("its values go in steps of {}, and those of the calibrations did not", step),
                    fmt::format("Give the sensor's own 'bits' and 'padded: true'; {}", recalibrate));
    }
    const double level = known.at("level");
    const auto is_too_low = [&](std::uint16_t count) { return count < level / 2 - 5 * noise; };
    if (dark.empty() && std::ranges::count_if(counts, is_too_low) > std::ssize(counts) / 100) {
        throw Error(Cause::calibration,
                    fmt::format("it is darker than the calibrations' dark level of {:.0f} counts", level),
                    fmt::format("Import the camera's own counts, with nothing subtracted or scaled; {}", recalibrate));
    }
}

}  // namespace lightbench::daemon::exchange
