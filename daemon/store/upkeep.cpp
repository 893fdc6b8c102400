#include "daemon/store/upkeep.hpp"

#include <SQLiteCpp/Backup.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include "common/descriptor.hpp"
#include "common/overwrite.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::store {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t points_at_once = 20'000;
constexpr std::size_t most_faults = 100;

class Verifier {
public:
    explicit Verifier(Reader& reader) : reader_(reader) {}

    Verdict verify(RunId only) {
        const std::vector<Run> runs = only == 0 ? reader_.runs() : std::vector{reader_.run(only)};
        attempt("the database", [&] { check_database(only); });
        for (const Run& run : runs) attempt(fmt::format("run {}", run.id), [&] { check_run(run.id); });
        return verdict_;
    }

private:
    template <class Check>
    void attempt(const std::string& subject, Check check) {
        try {
            guarded(reader_.folder(), check);
        } catch (const Error& error) {
            if (verdict_.faults.size() < most_faults) verdict_.faults.push_back(subject + ": " + error.what());
        }
    }

    static void require(bool sound, const std::string& problem) {
        if (!sound) throw Error(Cause::storage, problem, "Restore it from a backup");
    }

    void check_database(RunId only) {
        if (only == 0) {
            const std::string outcome = reader_.database().execAndGet("PRAGMA integrity_check(1)").getString();
            require(outcome == "ok", outcome);
        }
        auto file = query(reader_.database(),
                          "SELECT key, bytes, path FROM (SELECT key, min(path) AS path FROM files WHERE ?1 IN (0, run) "
                          "GROUP BY key) LEFT JOIN contents USING (key)",
                          only);
        while (file.executeStep()) {
            require(content_key(file.getColumn(1).getString()) == file.getColumn(0).getString(),
                    "the kept copy of " + file.getColumn(2).getString() + " has changed");
        }
    }

    void check_run(RunId run) {
        auto record = query(reader_.database(), "SELECT points, checksum, status FROM run_records WHERE run = ?", run);
        if (!record.executeStep()) return;
        const std::int64_t points = record.getColumn(0).getInt64();
        const auto stored_checksum = static_cast<std::uint64_t>(record.getColumn(1).getInt64());
        const bool growing = record.getColumn(2).getString() == "running";
        // The open statement keeps the reads below on one snapshot.
        const std::vector<CameraEntry> cameras = reader_.cameras(run);

        ++verdict_.runs;
        std::int64_t found = 0;
        std::uint64_t sum = 0;
        std::map<std::string, std::int64_t> frames;
        for (std::int64_t first = 0; first < points; first += points_at_once) {
            const Table table = reader_.points(run, first, first + points_at_once);
            found += std::ssize(table.points);
            for (std::size_t column = 0; column < table.cells.size(); ++column) {
                for (std::size_t row = 0; row < table.points.size(); ++row) {
                    sum += checksum(table.points[row], column, table.cells[column][row]);
                }
            }
            for (const FrameEntry& entry : reader_.frame_entries(run, first, first + points_at_once)) {
                const auto camera = std::ranges::find(cameras, entry.camera, &CameraEntry::name);
                require(camera != cameras.end(), "a frame belongs to no camera");
                ++frames[entry.camera];
                ++verdict_.frames;
                attempt(fmt::format("run {}", run),
                        [&] { FrameArray(reader_.folder(), run, camera->name, camera->format).read(entry); });
            }
        }
        verdict_.points += found;
        require(found == points, fmt::format("it has {} of its {} points", found, points));
        require(sum == stored_checksum, "its values do not match their checksum");
        for (const CameraEntry& camera : cameras) {
            require(frames[camera.name] == camera.frames, "rows of its frames are missing");
            if (growing || camera.frames == 0) continue;
            const auto length = FrameArray(reader_.folder(), run, camera.name, camera.format).published_length();
            require(length == camera.frames,
                    fmt::format("its Zarr array shows {} of {} frames", length, camera.frames));
        }
    }

    Reader& reader_;
    Verdict verdict_;
};

void copy_store(Reader& reader, const fs::path& draft) {
    {
        SQLite::Database copy(database_path(draft).string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
        // A lock is no exception to it, but a result.
        if (const int result = SQLite::Backup(copy, reader.database()).executeStep(); result != SQLITE_DONE)
            throw SQLite::Exception("the copy is incomplete", result);
    }
    Reader copied(draft);
    for (const Run& run : copied.runs()) {
        for (const CameraEntry& camera : copied.cameras(run.id)) {
            const FrameArray from(reader.folder(), run.id, camera.name, camera.format);
            const FrameArray to(draft, run.id, camera.name, camera.format);
            to.reconcile(camera.frames);
            for (std::int64_t frame = 0; frame < camera.frames; ++frame)
                fs::copy_file(from.chunk_path(frame), to.chunk_path(frame));
        }
    }
    if (::syncfs(Descriptor::open(draft, O_RDONLY).get()) != 0)
        throw os_error(Cause::storage, "cannot sync the backup");
}

}  // namespace

Verdict verify(Reader& reader, RunId only) { return Verifier(reader).verify(only); }

void back_up(Reader& reader, const fs::path& destination) {
    if (fs::exists(destination) && !(fs::is_directory(destination) && fs::is_empty(destination))) {
        throw Error(Cause::bad_input, destination.string() + " is not empty", "Name a new folder for each backup");
    }
    refuse_overwriting(destination);
    // Built aside, so that a backup which was cut short cannot pass for a whole one.
    const fs::path draft = destination / "unfinished";
    try {
        fs::create_directories(draft);
        guarded(draft, [&] { copy_store(reader, draft); });
        if (fs::exists(draft / "frames")) fs::rename(draft / "frames", destination / "frames");
        fs::rename(database_path(draft), database_path(destination));
        fs::remove_all(draft);
        ::fsync(Descriptor::open(destination, O_RDONLY).get());
    } catch (const fs::filesystem_error& error) {
        errno = error.code().value();
        throw os_error(Cause::storage, "cannot back up " + error.path1().string(),
                       "Remove the unfinished backup and try again");
    }
}

}  // namespace lightbench::store
