#include <SQLiteCpp/Backup.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include "common/descriptor.hpp"
#include "common/overwrite.hpp"
#include "daemon/store/database.hpp"
#include "daemon/store/store.hpp"
#include "daemon/store/upkeep.hpp"

namespace lightbench::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* listing_name = "damage.txt";

void copy_pages(Reader& reader, const fs::path& draft) {
    const auto copy = open_for_writing(draft);
    guarded(draft, [&] {
        // A lock is no exception to it, but a result.
        if (const int result = SQLite::Backup(*copy, reader.database()).executeStep(); result != SQLITE_DONE)
            throw SQLite::Exception("the copy is incomplete", result);
    });
}

void empty_folder(const fs::path& folder) {
    fs::remove_all(folder);
    fs::create_directories(folder);
}

bool has_schema(Reader& reader) {
    return Faults().attempt(
        [&] { guarded(reader.folder(), [&] { reader.database().exec("SELECT sql FROM sqlite_schema"); }); });
}

/// Page by page, which is fastest and keeps whatever a user has added, unless that copy proves damaged.
void copy_database(Reader& reader, const fs::path& draft, Faults& faults) {
    empty_folder(draft);
    faults.attempt([&] {
        copy_pages(reader, draft);
        Reader copy(draft);
        verify_database(copy, faults);
    });
    if (faults.list().empty()) return;
    empty_folder(draft);
    // Only what the rebuilt copy lacks is a loss. The damage may lie in an index, or among the rows of a deleted run.
    faults = {};
    if (has_schema(reader)) {
        rebuild_database(reader, draft, faults);
    } else {
        const fs::path pages = draft / "pages";
        empty_folder(pages);
        copy_pages(reader, pages);
        restore_schema(pages);
        Reader restored(pages);
        rebuild_database(restored, draft, faults);
    }
    Reader copy(draft);
    verify_database(copy, faults);
}

void copy_frames(const fs::path& source, Salvage& copy, const fs::path& draft) {
    const RunId run = copy.run.id;
    if (copy.cameras.empty() && fs::exists(frames_folder(source, run))) {
        // Zarr still reads frames whose rows in the database are lost.
        fs::create_directories(frames_folder(draft, run));
        std::error_code incomplete;
        fs::copy(frames_folder(source, run), frames_folder(draft, run), fs::copy_options::recursive, incomplete);
        if (incomplete)
            copy.faults.add(fmt::format("run {}: its frames cannot be copied ({})", run, incomplete.message()));
    }
    for (const CameraEntry& camera : copy.cameras) {
        const FrameArray from(source, run, camera.name, camera.format);
        const FrameArray to(draft, run, camera.name, camera.format);
        std::vector<std::optional<FrameEntry>> entries(camera.frames);
        for (const FrameEntry& entry : copy.frame_entries(camera)) {
            if (entry.position < camera.frames) entries[entry.position] = entry;
        }
        to.reconcile(0);
        for (std::int64_t position = 0; position < camera.frames; ++position) {
            const std::optional<FrameEntry>& entry = entries[position];
            copy.faults.attempt(
                [&] { to.write_chunk(position, entry ? from.read_chunk(*entry) : from.unchecked_chunk(position)); });
        }
        to.reconcile(camera.frames);
    }
}

/// Checked where they arrive. What fails there becomes NaN, since NumPy would take it for sound.
void copy_arrays(const fs::path& source, Salvage& copy, const fs::path& draft) {
    const RunId run = copy.run.id;
    if (fs::exists(arrays_folder(source, run))) {
        fs::create_directories(arrays_folder(draft, run));
        std::error_code incomplete;
        fs::copy(arrays_folder(source, run), arrays_folder(draft, run), incomplete);
        if (incomplete)
            copy.faults.add(fmt::format("run {}: its arrays cannot be copied ({})", run, incomplete.message()));
    }
    for (const Column& column : copy.columns) {
        if (!column.axis) continue;
        const ColumnFile file(draft, run, column);
        if (!fs::exists(file.path())) file.create(copy.run.points);
        // A copy keeps the mode of its original, which may be read-only.
        fs::permissions(file.path(), fs::perms::owner_write, fs::perm_options::add);
        for (const Gap& gap : copy.for_each_array(column, [](std::int64_t, const Array&) {}))
            file.blank(gap.first, gap.end);
        copy.faults.attempt([&] { file.reconcile(copy.run.points); });
    }
}

void copy_store(Reader& reader, const fs::path& draft, Faults& faults) {
    copy_database(reader, draft, faults);
    std::vector<RunId> deleted;
    {
        Reader copy(draft);
        for (const RunId id : readable_runs(copy, faults)) {
            Faults found;
            Salvage run(copy, id, found);
            copy_frames(reader.folder(), run, draft);
            copy_arrays(reader.folder(), run, draft);
            bool exists = true;
            if (!found.list().empty()) Faults().attempt([&] { exists = reader.find_run(id).has_value(); });
            if (!exists) {
                deleted.push_back(id);
                continue;
            }
            for (const std::string& fault : found.list()) faults.add(fault);
        }
    }
    if (deleted.empty()) return;
    Store copy(draft);
    for (const RunId id : deleted) copy.remove(id);
}

}  // namespace

void back_up(Reader& reader, const fs::path& destination) {
    if (fs::exists(destination) && !(fs::is_directory(destination) && fs::is_empty(destination))) {
        throw Error(Cause::bad_input, destination.string() + " is not empty", "Name a new folder for each backup");
    }
    refuse_overwriting(destination);
    // Built aside, so that a backup which was cut short cannot pass for a whole one.
    const fs::path draft = destination / "unfinished";
    Faults faults;
    try {
        copy_store(reader, draft, faults);
        if (!faults.list().empty())
            write_file(destination / listing_name, fmt::format("{}\n", fmt::join(faults.list(), "\n")));
        if (::syncfs(Descriptor::open(draft, O_RDONLY).get()) != 0)
            throw os_error(Cause::storage, "cannot sync the backup");
        for (const char* files : {"frames", "arrays"}) {
            if (fs::exists(draft / files)) fs::rename(draft / files, destination / files);
        }
        fs::rename(database_path(draft), database_path(destination));
        fs::remove_all(draft);
        ::fsync(Descriptor::open(destination, O_RDONLY).get());
    } catch (const fs::filesystem_error& error) {
        errno = error.code().value();
        throw os_error(Cause::storage, "cannot back up " + error.path1().string(),
                       "Remove the unfinished backup and try again");
    }
    faults.report(destination, destination / listing_name);
}

}  // namespace lightbench::store
