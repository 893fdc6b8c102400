#include "daemon/store/column_file.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/store/checksums.hpp"
#include "daemon/store/damage.hpp"
#include "daemon/store/disk.hpp"

namespace lightbench::store {
namespace {

namespace fs = std::filesystem;

/// Room for any shape, so that the rows never move.
constexpr std::size_t header_size = 128;
constexpr std::size_t largest_write = 1 << 20;

}  // namespace

std::string escaped_name(std::string_view column) {
    std::string name;
    for (const unsigned char letter : column) {
        const bool is_plain = absl::ascii_isalnum(letter) || std::string_view("._-@").find(letter) != std::string::npos;
        name += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
    }
    return name;
}

fs::path arrays_folder(const fs::path& store, RunId run) { return store / "arrays" / std::to_string(run); }

ColumnFile::ColumnFile(const fs::path& store, RunId run, const Column& column)
    : path_(arrays_folder(store, run) / (escaped_name(column.name) + ".npy")),
      run_(run),
      name_(column.name),
      length_(column.axis->values.size()) {}

std::string ColumnFile::header(std::int64_t points) const {
    // Version 1.0 of NumPy's format: its magic string, then the length of the text that follows.
    constexpr std::string_view start("\x93NUMPY\x01\x00\x76\x00", 10);
    const std::string text =
        fmt::format("{{'descr': '<f8', 'fortran_order': False, 'shape': ({}, {})}}", points, length_);
    return fmt::format("{}{:<{}}\n", start, text, header_size - start.size() - 1);
}

off_t ColumnFile::offset_of(std::int64_t point) const {
    return static_cast<off_t>(header_size + point * length_ * sizeof(double));
}

void ColumnFile::create(std::int64_t points) const {
    make_folder(path_.parent_path());
    Descriptor::open(path_, O_WRONLY | O_CREAT | O_TRUNC).write_all(header(0), path_);
    blank(0, points);
    fs::path level = path_;
    for (int up = 0; up < 4; ++up, level = level.parent_path()) sync_path(level);
}

void ColumnFile::write(std::int64_t first, std::span<const Array> arrays) const {
    const auto file = Descriptor::open(path_, O_WRONLY);
    ::lseek(file.get(), offset_of(first), SEEK_SET);
    const std::vector<double> absent(length_, NAN);
    std::string rows;
    for (const Array& array : arrays) {
        rows += bytes_of(array ? *array : absent);
        if (rows.size() < largest_write && &array != &arrays.back()) continue;
        file.write_all(rows, path_);
        rows.clear();
    }
    if (::fdatasync(file.get()) != 0) throw os_error(Cause::storage, "cannot sync " + path_.string());
}

void ColumnFile::blank(std::int64_t first, std::int64_t end) const { write(first, std::vector<Array>(end - first)); }

void ColumnFile::publish_length(std::int64_t points) const {
    Descriptor::open(path_, O_WRONLY).write_all(header(points), path_);
}

void ColumnFile::reconcile(std::int64_t points) const {
    require_in_place(points);
    if (::truncate(path_.c_str(), offset_of(points)) != 0)
        throw os_error(Cause::storage, "cannot update " + path_.string());
    publish_length(points);
    sync_path(path_);
}

void ColumnFile::require_in_place(std::int64_t points) const {
    std::error_code missing;
    if (const auto size = fs::file_size(path_, missing); !missing && std::cmp_greater_equal(size, offset_of(points)))
        return;
    throw Damaged("", fmt::format("the run's arrays of {} have been deleted, moved or cut short", name_),
                  Damaged::Extent::part, {path_}, "Put them back and resume, or start a new run");
}

bool ColumnFile::shows(std::int64_t points) const {
    const Descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    std::string found(header_size, '\0');
    return ::pread(file.get(), found.data(), found.size(), 0) > 0 && found == header(points);
}

Array ColumnFile::read(std::int64_t point, const Cell& checksum) {
    if (checksum == Cell()) return nullptr;
    const auto damaged = [&](std::string_view how) {
        return Damaged(fmt::format("run {}, point {}", run_, point), fmt::format("its array of {} {}", name_, how),
                       Damaged::Extent::part, {path_});
    };
    if (!reading_) reading_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!reading_) throw damaged(errno == ENOENT ? "is missing" : "is unreadable");
    auto values = std::make_shared<std::vector<double>>(length_);
    const std::size_t size = length_ * sizeof(double);
    const auto found = ::pread(reading_.get(), values->data(), size, offset_of(point));
    if (std::cmp_not_equal(found, size)) throw damaged(found < 0 ? "is unreadable" : "is missing");
    if (Cell(array_checksum(*values)) != checksum) throw damaged("does not match its checksum");
    return values;
}

std::int64_t points_within(std::size_t bytes, std::span<const Column> columns, std::int64_t most) {
    std::size_t a_point = 1;
    for (const Column& column : columns) a_point += column.axis ? bytes_of(column.axis->values).size() : 0;
    return std::clamp(static_cast<std::int64_t>(bytes / a_point), std::int64_t{1}, most);
}

}  // namespace lightbench::store
