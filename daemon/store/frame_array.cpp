#include "daemon/store/frame_array.hpp"

#include <absl/cleanup/cleanup.h>
#include <blosc.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <nlohmann/json.hpp>

#include "common/descriptor.hpp"
#include "common/overwrite.hpp"
#include "daemon/store/checksums.hpp"
#include "daemon/store/damage.hpp"
#include "daemon/store/disk.hpp"

namespace lightbench::store {
namespace {

namespace fs = std::filesystem;

constexpr int compression_level = 1;
constexpr int lz4_level = 5;
constexpr std::size_t block_size = 512 << 10;
constexpr std::size_t page_size = 4096;
constexpr std::size_t least_direct_write = 2 << 20;
/// Past this many files, one sync of the file system costs less than a sync of each.
constexpr std::size_t most_single_syncs = 4;

void write_new(const fs::path& path, std::string_view bytes) {
    const auto file = Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC);
    // Filling the page cache costs as much as compressing, so a large chunk bypasses it where the file system can.
    const bool aligned = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size == 0;
    if (aligned && bytes.size() >= least_direct_write && ::fcntl(file.get(), F_SETFL, O_DIRECT) == 0) {
        // One at a time: workers that wrote side by side would also finish together, and leave the cores idle
        // meanwhile.
        static std::mutex disk;
        const std::lock_guard turn(disk);
        const auto written = ::write(file.get(), bytes.data(), bytes.size() / page_size * page_size);
        if (written > 0) bytes.remove_prefix(written);
        ::fcntl(file.get(), F_SETFL, 0);
    }
    file.write_all(bytes, path);
    // The disk starts at once, and so works while the next frame is compressed.
    ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void make_durable(const fs::path& path, std::string_view bytes) {
    if (fs::exists(path) && fs::file_size(path) == bytes.size()) return;
    write_new(path, bytes);
    sync_path(path);
}

std::string read_if_possible(const fs::path& path) {
    try {
        return read_own_file(path);
    } catch (const Error&) {
        return {};
    }
}

std::string header_for(std::int64_t frames, const SensorFormat& format) {
    const nlohmann::json compressor{
        {"id", "blosc"}, {"cname", "zstd"}, {"clevel", compression_level}, {"shuffle", 1}, {"blocksize", block_size}};
    const nlohmann::json header{{"zarr_format", 2},
                                {"shape", {frames, format.shape.rows, format.shape.columns}},
                                {"chunks", {1, format.shape.rows, format.shape.columns}},
                                {"dtype", format.floats ? "<f4" : "<u2"},
                                {"compressor", compressor},
                                {"fill_value", nullptr},
                                {"order", "C"},
                                {"filters", nullptr}};
    return header.dump();
}

}  // namespace

fs::path frames_folder(const fs::path& store, RunId run) { return store / "frames" / std::to_string(run); }

std::span<const std::byte> bytes_of(const Pixels& pixels) {
    return pixels.visit([](const auto& image) { return std::as_bytes(image.values()); });
}

FrameArray::FrameArray(const fs::path& store, RunId run, const std::string& camera, const SensorFormat& format)
    : folder_(frames_folder(store, run) / camera), subject_(fmt::format("run {}, {}", run, camera)), format_(format) {}

fs::path FrameArray::chunk_path(std::int64_t position) const { return folder_ / (std::to_string(position) + ".0.0"); }

std::int64_t FrameArray::reconcile(std::int64_t frames) const {
    if (frames > 0 && !fs::exists(folder_)) return frames;
    make_folder(folder_);
    std::error_code code;
    std::vector<bool> is_there(frames);
    for (const auto& entry : fs::directory_iterator(folder_)) {
        const std::string name = entry.path().filename();
        if (!name.ends_with(".0.0") || !std::isdigit(static_cast<unsigned char>(name.front()))) continue;
        if (const auto position = std::strtoll(name.c_str(), nullptr, 10); position < frames) {
            is_there[position] = entry.file_size(code) > 0 && !code;
        } else {
            fs::remove(entry.path());
        }
    }
    for (std::int64_t position = 0; position < frames; ++position) {
        if (!is_there[position]) Descriptor::open(chunk_path(position), O_WRONLY | O_CREAT);
    }
    nlohmann::json attributes{{"_ARRAY_DIMENSIONS", {"frame", "y", "x"}},
                              {"mosaic", name_of(format_.mosaic)},
                              {"bits", format_.bits},
                              {"pitch_m", format_.pitch.si()}};
    if (format_.floats) attributes["units"] = si_unit(*format_.floats);
    make_durable(folder_ / ".zattrs", attributes.dump());
    make_durable(folder_.parent_path() / ".zgroup", R"({"zarr_format":2})");
    const fs::path header = folder_ / ".zarray";
    if (read_if_possible(header) == header_for(frames, format_)) {
        fs::remove(folder_ / ".zarray.next");
        sync_path(header);
    } else {
        prepare_length(frames);
        sync_path(folder_ / ".zarray.next");
        publish_length();
    }
    fs::path level = folder_;
    for (int up = 0; up < 4; ++up, level = level.parent_path()) sync_path(level);
    return std::ranges::count(is_there, false);
}

void FrameArray::require_in_place(std::int64_t frames) const {
    if (fs::exists(frames > 0 ? chunk_path(0) : folder_ / ".zattrs")) return;
    throw Error(Cause::storage, "the run's frames in " + folder_.string() + " have been deleted or moved",
                "Put them back and resume, or start a new run");
}

std::uint64_t FrameArray::write(std::int64_t position, const Pixels& pixels) const {
    if (pixels.shape() != format_.shape || (pixels.floats() != nullptr) != format_.floats.has_value()) {
        throw Error(Cause::instrument, "the camera's frames changed size during the run", "Restart the daemon");
    }
    const std::size_t size = bytes_of(pixels).size();
    const std::size_t most = size + BLOSC_MAX_OVERHEAD;
    thread_local std::vector<char> buffer;
    if (buffer.size() < most + page_size) {
        buffer.reserve(most + page_size);
        // A direct write from huge pages reaches the disk in a few large pieces.
        const std::size_t skip = page_size - reinterpret_cast<std::uintptr_t>(buffer.data()) % page_size;
        ::madvise(buffer.data() + skip, most, MADV_HUGEPAGE);
        buffer.resize(most + page_size);
    }
    void* packed = buffer.data();
    std::size_t room = buffer.size();
    std::align(page_size, most, packed, room);
    // LZ4 takes half the time and a little more room, so it serves while frames wait. Each chunk names its own codec.
    static std::atomic<int> writers = 0;
    const bool hurried = writers++ > 0;
    const absl::Cleanup leave = [] { --writers; };
    const int length =
        blosc_compress_ctx(hurried ? lz4_level : compression_level, BLOSC_SHUFFLE, size / format_.shape.size(), size,
                           bytes_of(pixels).data(), packed, most, hurried ? "lz4" : "zstd", block_size, 1);
    if (length <= 0) throw Error(Cause::internal, "Blosc could not compress a frame");
    const std::string_view bytes(static_cast<const char*>(packed), length);
    write_new(chunk_path(position), bytes);
    return checksum(bytes);
}

void FrameArray::sync(std::span<const std::int64_t> positions) const {
    if (positions.size() > most_single_syncs) return sync_path(folder_, ::syncfs);
    for (const auto position : positions) sync_path(chunk_path(position), ::fdatasync);
    sync_path(folder_);
}

void FrameArray::prepare_length(std::int64_t frames) const {
    write_new(folder_ / ".zarray.next", header_for(frames, format_));
}

void FrameArray::publish_length() const {
    if (::rename((folder_ / ".zarray.next").c_str(), (folder_ / ".zarray").c_str()) != 0) {
        throw os_error(Cause::storage, "cannot update " + folder_.string());
    }
}

std::int64_t FrameArray::published_length() const {
    const auto header = nlohmann::json::parse(read_if_possible(folder_ / ".zarray"), nullptr, false);
    return header.is_object() ? header.value("/shape/0"_json_pointer, std::int64_t{0}) : 0;
}

std::string FrameArray::unchecked_chunk(std::int64_t position) const { return read_if_possible(chunk_path(position)); }

std::string FrameArray::read_chunk(const FrameEntry& entry) const {
    const fs::path path = chunk_path(entry.position);
    const auto damaged = [&](const std::string& how) {
        return Damaged(subject_, fmt::format("the frame of point {} {}", entry.point, how), Damaged::Extent::part,
                       {path});
    };
    std::string chunk;
    try {
        chunk = read_own_file(path);
    } catch (const Error& error) {
        if (error.cause() != Cause::not_found) throw damaged("is unreadable (" + error.problem() + ")");
    }
    if (chunk.empty()) throw damaged("is missing");
    if (checksum(chunk) != entry.checksum) throw damaged("does not match its checksum");
    return chunk;
}

void FrameArray::write_chunk(std::int64_t position, std::string_view chunk) const {
    write_new(chunk_path(position), chunk);
}

Pixels FrameArray::read(const FrameEntry& entry) const {
    const std::string chunk = read_chunk(entry);
    const auto decompressed = [&](auto pixels) {
        const std::size_t size = pixels->values().size_bytes();
        if (blosc_decompress_ctx(chunk.data(), pixels->data(), size, 1) != static_cast<int>(size))
            throw Damaged(subject_, fmt::format("the frame of point {} does not decompress", entry.point));
        return Pixels(std::move(pixels));
    };
    return format_.floats ? decompressed(std::make_shared<Image>(format_.shape))
                          : decompressed(std::make_shared<RawImage>(format_.shape));
}

}  // namespace lightbench::store
