#include <fmt/format.h>

#include "daemon/store/database.hpp"
#include "daemon/store/upkeep.hpp"

namespace lightbench::store {
namespace {

constexpr std::size_t most_faults = 100;

class Verifier {
public:
    enum class Files { checked, skipped };

    Verifier(Reader& reader, Faults& faults, Files files) : reader_(reader), faults_(faults), files_(files) {}

    Verdict verify(RunId only) {
        if (only != 0) {
            check_run(only);
        } else {
            faults_.attempt([&] { check_structure(); });
            for (const RunId run : readable_runs(reader_, faults_)) check_unless_deleted(run);
        }
        faults_.attempt([&] { check_calibrations(only); });
        faults_.attempt([&] { check_files(only); });
        return verdict_;
    }

private:
    void check_structure() {
        const std::string outcome = guarded(
            reader_.folder(), [&] { return reader_.database().execAndGet("PRAGMA integrity_check(1)").getString(); });
        if (outcome != "ok")
            throw Damaged("the database", "it is damaged (" + outcome.substr(outcome.rfind('\n') + 1) + ")");
    }

    void check_calibrations(RunId used_by) {
        for (const CalibrationEntry& entry : reader_.calibrations(used_by))
            faults_.attempt([&] { reader_.with_arrays(entry.record); });
    }

    /// Runs share equal files, so each is checked through the first that has it.
    void check_files(RunId only) {
        guarded(reader_.folder(), [&] {
            auto file =
                query(reader_.database(), "SELECT min(run), path FROM files WHERE ?1 IN (0, run) GROUP BY key", only);
            while (file.executeStep())
                faults_.attempt(
                    [&] { reader_.kept_file(file.getColumn(0).getInt64(), file.getColumn(1).getString()); });
        });
    }

    void check_unless_deleted(RunId id) {
        try {
            check_run(id);
        } catch (const Error& error) {
            if (error.cause() != Cause::not_found) throw;
        }
    }

    void check_run(RunId id) {
        Faults found;
        Salvage stored(reader_, id, found);
        std::int64_t points = 0;
        stored.for_each_block([&](const Table& table) { points += std::ssize(table.points); });
        if (points != stored.run.points)
            found.add(fmt::format("run {}: it has {} of its {} points whole", id, points, stored.run.points));
        stored.read_around_damage("the images of ",
                                  [&](std::int64_t first, std::int64_t end) { reader_.check_images(id, first, end); });
        found.attempt([&] { reader_.events(id, -1); });
        found.attempt([&] { reader_.calibrations(id); });
        for (const CameraEntry& camera : stored.cameras) check_frames(stored, camera);
        for (const Column& column : stored.columns) {
            if (column.axis && files_ == Files::checked) check_arrays(stored, column);
        }
        // What a run loses by being deleted meanwhile is no damage.
        reader_.run(id);
        for (const std::string& fault : found.list()) faults_.add(fault);
        ++verdict_.runs;
        verdict_.points += points;
    }

    void check_frames(Salvage& stored, const CameraEntry& camera) {
        const std::vector<FrameEntry> entries = stored.frame_entries(camera);
        verdict_.frames += std::ssize(entries);
        if (files_ == Files::skipped) return;
        for (const FrameEntry& entry : entries) stored.pixels(camera, entry);
        if (camera.frames == 0) return;
        const auto length = FrameArray(reader_.folder(), stored.run.id, camera.name, camera.format).published_length();
        if (length != camera.frames && is_at_rest(stored.run)) {
            stored.faults.add(fmt::format("run {}, {}: its Zarr array shows {} of {} frames", stored.run.id,
                                          camera.name, length, camera.frames));
        }
    }

    void check_arrays(Salvage& stored, const Column& column) {
        if (!stored.for_each_array(column, [](std::int64_t, const Array&) {}).empty()) return;
        if (!ColumnFile(reader_.folder(), stored.run.id, column).shows(stored.run.points) && is_at_rest(stored.run))
            stored.faults.add(
                fmt::format("run {}, {}: the header of its NumPy file is wrong", stored.run.id, column.name));
    }

    /// The shapes that stock tools see catch up with the rows when a run ends, or when a daemon next opens the folder.
    bool is_at_rest(const Run& run) {
        return run.status != Status::running && !reader_.is_read_only() && reader_.run(run.id).points == run.points;
    }

    Reader& reader_;
    Faults& faults_;
    Files files_;
    Verdict verdict_;
};

}  // namespace

Verdict verify(Reader& reader, RunId only) {
    Faults faults;
    Verdict verdict = Verifier(reader, faults, Verifier::Files::checked).verify(only);
    verdict.faults = faults.list();
    verdict.faults.resize(std::min(verdict.faults.size(), most_faults));
    return verdict;
}

void verify_database(Reader& reader, Faults& faults) { Verifier(reader, faults, Verifier::Files::skipped).verify(0); }

}  // namespace lightbench::store
