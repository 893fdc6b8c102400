#include <cmath>

#include "daemon/store/run_writer.hpp"
#include "daemon/store/upkeep.hpp"
#include "tests/support.hpp"

namespace lightbench::store {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::refusal;

Column spectrum_column(std::string name, std::vector<double> wavelengths = {400e-9, 500e-9, 600e-9}) {
    return {.name = std::move(name),
            .dimension = dimension_of("counts/s"),
            .axis = std::make_shared<ArrayAxis>(ArrayAxis{"wavelength", Dimension::length, std::move(wavelengths)})};
}

Array array_of(std::vector<double> values) { return std::make_shared<std::vector<double>>(std::move(values)); }

class StoredArrays : public ::testing::Test {
protected:
    /// Every point has a ratio, and all but point 0 have a spectrum.
    void add_points(int count) {
        RunWriter writer(store, run, {});
        for (auto number = static_cast<double>(writer.points_at_start()); count-- > 0; ++number) {
            Point point;
            point.put(writer.columns().position({.name = "ratio", .derived = true}), number / 2);
            if (number > 0) point.put(writer.columns().position(counts), array_of({number, INFINITY, -number}));
            writer.commit({&point, 1});
        }
    }

    void overwrite_byte(std::streamoff from_end) const {
        std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(-from_end, std::ios::end).put('?');
    }

    testing::ScratchFolder folder;
    Store store{folder.path()};
    RunId run = store.create_run({.kind = "plan"}, {}, {});
    Column counts = spectrum_column("spec.counts");
    fs::path file = folder.path() / "arrays/1/spec.counts.npy";
    Reader reader{folder.path()};
};

TEST_F(StoredArrays, ComeBackWithTheirColumnsOnlyWhenAskedFor) {
    add_points(3);
    const Table table = reader.points(run, 0, 3, 1, Arrays::read);
    EXPECT_TRUE(table.columns[0].derived);
    EXPECT_FALSE(table.columns[1].derived);
    EXPECT_EQ(table.columns[1].dimension, counts.dimension);
    EXPECT_EQ(*table.columns[1].axis, *counts.axis);
    EXPECT_EQ(table.cells[1][0], Cell());
    EXPECT_THAT(*std::get<Array>(table.cells[1][2]), ElementsAre(2, INFINITY, -2));
    fs::remove(file);
    EXPECT_THAT(reader.points(run, 0, 3).cells[1], ElementsAre(Cell(), Cell(), Cell()));
}

TEST_F(StoredArrays, ThatWereNeverCommittedAreGoneWhenTheRunGoesOn) {
    add_points(2);
    const auto size = fs::file_size(file);
    ColumnFile(folder.path(), run, counts).write(2, std::vector(5, array_of({7, 7, 7})));
    const RunWriter resumed(store, run, {});
    EXPECT_EQ(fs::file_size(file), size);
    add_points(1);
    EXPECT_THAT(*reader.arrays(run, counts, 2, 3).at(0), ElementsAre(2, INFINITY, -2));
    EXPECT_THAT(verify(reader, 0).faults, IsEmpty());
}

TEST_F(StoredArrays, MustKeepTheirAxisAndLength) {
    add_points(2);
    RunWriter writer(store, run, {});
    EXPECT_THAT(refusal([&] { writer.columns().position(spectrum_column("spec.counts", {1, 2, 3})); }),
                HasSubstr("axis"));
    Point point;
    point.put(writer.columns().position(counts), array_of({1, 2}));
    EXPECT_THAT(refusal([&] { writer.commit({&point, 1}); }), HasSubstr("must have 3 values"));
    EXPECT_EQ(reader.run(run).points, 2);
}

TEST_F(StoredArrays, ThatAreDamagedAreRefusedAndTheRestIsSaved) {
    add_points(4);
    overwrite_byte(30);
    EXPECT_THAT(refusal([&] { reader.arrays(run, counts, 0, 4); }),
                HasSubstr("point 2: its array of spec.counts does not"));
    EXPECT_THAT(verify(reader, 0).faults, ElementsAre(HasSubstr("point 2: its array")));

    const testing::ScratchFolder backup;
    EXPECT_THAT(refusal([&] { back_up(reader, backup.path()); }), HasSubstr("point 2: its array"));
    Reader copy(backup.path());
    EXPECT_THAT(*copy.arrays(run, counts, 3, 4).at(0), ElementsAre(3, INFINITY, -3));
    EXPECT_THAT(verify(copy, 0).faults, ElementsAre(HasSubstr("point 2: its array")));
}

TEST_F(StoredArrays, ThatAreLostStopTheRunAndDoNotStopItsDeletion) {
    add_points(4);
    fs::resize_file(file, fs::file_size(file) - 30);
    EXPECT_THAT(refusal([&] { add_points(1); }), HasSubstr("cut short"));
    EXPECT_THAT(verify(reader, 0).faults, ElementsAre(HasSubstr("points 2 to 3: its array of spec.counts is missing")));
    store.remove(run);
    EXPECT_FALSE(fs::exists(file.parent_path()));
}

TEST(AxisName, IsSharedByColumnsAlongOneAxisAndByNoOthers) {
    const std::vector<Column> columns{spectrum_column("spec.counts"),
                                      spectrum_column("transmission"),
                                      spectrum_column("spec.other", {1, 2}),
                                      spectrum_column("mono.counts", {3, 4}),
                                      {.name = "mono.wavelength"}};
    std::vector<std::string> names;
    for (const Column& column : std::span(columns).first(4)) names.push_back(axis_name(columns, column));
    EXPECT_THAT(names,
                ElementsAre("spec.wavelength", "spec.wavelength", "spec.other.wavelength", "mono.counts.wavelength"));
}

}  // namespace
}  // namespace lightbench::store
