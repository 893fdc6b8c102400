#include "daemon/store/salvage.hpp"

#include <fmt/format.h>

#include "daemon/store/database.hpp"

namespace lightbench::store {
namespace {

constexpr std::int64_t points_a_block = 16384;

using Read = std::function<void(std::int64_t first, std::int64_t end)>;

void add_gap(std::vector<Gap>& gaps, std::int64_t first, std::int64_t end, const Damaged& damage) {
    if (gaps.empty() || gaps.back().end != first || gaps.back().defect != damage.defect())
        gaps.push_back({first, end, damage.defect(), damage.extent()});
    gaps.back().end = end;
}

void read_by_halves(std::int64_t first, std::int64_t end, const Read& read, std::vector<Gap>& gaps) {
    try {
        return read(first, end);
    } catch (const Damaged& damage) {
        if (end - first == 1 || damage.extent() == Damaged::Extent::whole_run) return add_gap(gaps, first, end, damage);
    }
    const std::int64_t middle = first + (end - first) / 2;
    read_by_halves(first, middle, read, gaps);
    read_by_halves(middle, end, read, gaps);
}

}  // namespace

std::vector<RunId> readable_runs(Reader& reader, Faults& faults) {
    RunId last = 0;
    // Either of these tables may be the one that is damaged.
    for (const char* sql :
         {"SELECT max(seq) FROM sqlite_sequence WHERE name = 'run_records'", "SELECT max(run) FROM run_records"}) {
        faults.attempt([&] {
            last =
                std::max(last, guarded(reader.folder(), [&] { return reader.database().execAndGet(sql).getInt64(); }));
        });
    }
    std::vector<RunId> runs;
    for (RunId id = 1; id <= last; ++id) {
        try {
            if (reader.find_run(id)) runs.push_back(id);
        } catch (const Damaged&) {
            faults.add(fmt::format("run {}: its record is damaged", id));
        }
    }
    return runs;
}

Salvage::Salvage(Reader& reader, RunId id, Faults& faults) : reader(reader), faults(faults) {
    guarded(reader.folder(), [&] {
        const SQLite::Transaction snapshot(reader.database());
        run = reader.run(id);
        faults.attempt([&] { columns = reader.columns(id); });
        faults.attempt([&] { cameras = reader.cameras(id); });
    });
}

std::vector<Gap> Salvage::read_around_damage(const std::string& subject, const Read& read) {
    std::vector<Gap> gaps;
    for (std::int64_t first = 0; first < run.points; first += points_a_block)
        read_by_halves(first, std::min(run.points, first + points_a_block), read, gaps);
    list(subject, gaps);
    return gaps;
}

void Salvage::list(const std::string& subject, const std::vector<Gap>& gaps) {
    for (const Gap& gap : gaps) {
        const std::string points = gap.end - gap.first == 1 ? fmt::format("point {}", gap.first)
                                                            : fmt::format("points {} to {}", gap.first, gap.end - 1);
        faults.add(fmt::format("run {}, {}{}: {}", run.id, subject, points, gap.defect));
    }
}

std::vector<Gap> Salvage::for_each_block(const std::function<void(const Table&)>& take, Arrays arrays) {
    return read_around_damage("", [&](std::int64_t first, std::int64_t end) {
        Table table = reader.points(run.id, first, end, 1, arrays);
        table.columns.resize(columns.size());
        table.cells.resize(columns.size());
        take(table);
    });
}

std::vector<Gap> Salvage::for_each_array(const Column& column,
                                         const std::function<void(std::int64_t, const Array&)>& take) {
    ColumnFile file(reader.folder(), run.id, column);
    std::vector<Gap> gaps;
    const auto take_block = [&](const Table& table) {
        const std::vector<Cell>& checksums = *table.find(column.name, column.role);
        for (std::size_t row = 0; row < checksums.size(); ++row) {
            const std::int64_t point = table.points[row];
            Array array;
            try {
                array = file.read(point, checksums[row]);
            } catch (const Damaged& damage) {
                add_gap(gaps, point, point + 1, damage);
            }
            take(point, array);
        }
    };
    for_each_block(take_block, Arrays::checksums);
    list("", gaps);
    return gaps;
}

std::vector<FrameEntry> Salvage::frame_entries(const CameraEntry& camera) {
    std::vector<FrameEntry> entries;
    read_around_damage("the frames of ", [&](std::int64_t first, std::int64_t end) {
        for (FrameEntry& entry : reader.frame_entries(run.id, first, end)) {
            if (entry.camera == camera.name) entries.push_back(std::move(entry));
        }
    });
    if (std::ssize(entries) != camera.frames) {
        faults.add(fmt::format("run {}, {}: it has the rows of {} of its {} frames", run.id, camera.name,
                               entries.size(), camera.frames));
    }
    return entries;
}

Pixels Salvage::pixels(const CameraEntry& camera, const FrameEntry& entry) {
    Pixels pixels;
    faults.attempt([&] { pixels = FrameArray(reader.folder(), run.id, camera.name, camera.format).read(entry); });
    return pixels;
}

}  // namespace lightbench::store
