#pragma once

#include <filesystem>
#include <span>

#include "common/sensor.hpp"
#include "daemon/store/records.hpp"

namespace lightbench::store {

std::filesystem::path frames_folder(const std::filesystem::path& store, RunId run);

/// Counts or floats, row after row.
std::span<const std::byte> bytes_of(const Pixels& pixels);

/// One camera's frames in one run: a Zarr v2 array with a Blosc chunk per frame.
class FrameArray {
public:
    FrameArray(const std::filesystem::path& store, RunId run, const std::string& camera, const SensorFormat& format);

    const SensorFormat& format() const { return format_; }
    std::filesystem::path chunk_path(std::int64_t position) const;

    /// Makes the array hold exactly `frames`, durably, and removes the chunks beyond. Returns how many are lost. Each
    /// of those gets an empty file, which Zarr refuses, where it would read a missing one as a frame.
    std::int64_t reconcile(std::int64_t frames) const;
    /// A quick check that an array with this many frames has not been deleted.
    void require_in_place(std::int64_t frames) const;
    /// Returns the chunk's checksum. Thread-safe; the chunk is not yet durable.
    std::uint64_t write(std::int64_t position, const Pixels& pixels) const;
    void sync(std::span<const std::int64_t> positions) const;
    /// Growing takes two steps, so that the one which follows the commit needs no room on the disk.
    void prepare_length(std::int64_t frames) const;
    void publish_length() const;

    /// The length that Zarr readers see, which is 0 if the header is lost.
    std::int64_t published_length() const;
    /// Refuses a chunk that is missing or has changed.
    Pixels read(const FrameEntry& entry) const;

    // For copying, with no decompression.
    std::string read_chunk(const FrameEntry& entry) const;
    /// Empty if it cannot be read.
    std::string unchecked_chunk(std::int64_t position) const;
    void write_chunk(std::int64_t position, std::string_view chunk) const;

private:
    std::filesystem::path folder_;
    std::string subject_;  ///< For messages.
    SensorFormat format_;
};

}  // namespace lightbench::store
