#pragma once

#include <functional>
#include <vector>

#include "daemon/store/damage.hpp"
#include "daemon/store/reader.hpp"

namespace lightbench::store {

/// The numbers of the runs whose records can be read. The others are listed in `faults`.
std::vector<RunId> readable_runs(Reader& reader, Faults& faults);

/// Points from `first` to before `end` that could not be read, all for one reason.
struct Gap {
    std::int64_t first = 0;
    std::int64_t end = 0;
    std::string defect;
    Damaged::Extent extent = Damaged::Extent::part;
};

/// Reads all that is sound of one run, as far as it had got when this was made. The rest is listed in `faults`.
class Salvage {
public:
    Salvage(Reader& reader, RunId id, Faults& faults);

    /// Hands over the sound points, some thousands at a time. Every table has `columns`.
    std::vector<Gap> for_each_block(const std::function<void(const Table&)>& take, Arrays arrays = Arrays::left_out);
    /// Hands over each sound point with its array in this column, which is null if it has none or that is damaged.
    /// Returns where it is damaged.
    std::vector<Gap> for_each_array(const Column& column, const std::function<void(std::int64_t, const Array&)>& take);
    /// Those whose rows are sound, in order. `pixels` checks their files.
    std::vector<FrameEntry> frame_entries(const CameraEntry& camera);
    /// None where they are damaged.
    Pixels pixels(const CameraEntry& camera, const FrameEntry& entry);
    /// Calls `read` on ever smaller ranges of the run's points, until the damage that it meets is narrowed down.
    std::vector<Gap> read_around_damage(const std::string& subject,
                                        const std::function<void(std::int64_t first, std::int64_t end)>& read);

    Reader& reader;
    Faults& faults;
    Run run;
    std::vector<Column> columns;
    std::vector<CameraEntry> cameras;

private:
    void list(const std::string& subject, const std::vector<Gap>& gaps);
};

}  // namespace lightbench::store
