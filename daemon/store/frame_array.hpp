#pragma once

#include <filesystem>
#include <span>

#include "common/sensor.hpp"
#include "daemon/store/records.hpp"

namespace lightbench::store {

std::filesystem::path frames_folder(const std::filesystem::path& store, RunId run);

/// One camera's frames in one run: a Zarr v2 array with a Blosc chunk per frame.
class FrameArray {
public:
    FrameArray(const std::filesystem::path& store, RunId run, const std::string& camera, const SensorFormat& format);

    const SensorFormat& format() const { return format_; }
    std::filesystem::path chunk_path(std::int64_t position) const;

    /// Makes the array hold exactly `frames`, durably: it is made if missing, and chunks beyond are removed.
    void reconcile(std::int64_t frames) const;
    /// Returns the chunk's checksum. Thread-safe; the chunk is not yet durable.
    std::uint64_t write(std::int64_t position, const RawImage& pixels) const;
    void sync(std::span<const std::int64_t> positions) const;
    /// Growing takes two steps, so that the one which follows the commit needs no room on the disk.
    void prepare_length(std::int64_t frames) const;
    void publish_length() const;

    /// The length that Zarr readers see.
    std::int64_t published_length() const;
    /// Refuses a chunk that is missing or has changed.
    RawImage read(const FrameEntry& entry) const;

private:
    std::filesystem::path folder_;
    SensorFormat format_;
};

}  // namespace lightbench::store
