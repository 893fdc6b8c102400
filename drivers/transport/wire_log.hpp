#pragma once

#include "common/files.hpp"
#include "drivers/transport/transport.hpp"

// A wire log has a line for each transfer: `SECONDS DEVICE > 0D 0F` to the instrument, `SECONDS DEVICE < 0D A2` from
// it, and `SECONDS DEVICE open PROTOCOL`.
namespace lightbench::drivers {

using LineSink = std::function<void(const std::string& line)>;

/// Adds lines to a file, which is opened with the first.
LineSink appender(std::filesystem::path path);

/// It records whenever `sink` is set.
std::unique_ptr<Transport> recording_transport(std::unique_ptr<Transport> inner, std::string device,
                                               std::string protocol, std::shared_ptr<const LineSink> sink);

/// Plays the instrument's part in `log`, and fails on anything but the recorded requests. Of a log of several
/// devices, it plays `device`.
std::unique_ptr<Transport> replay_transport(const File& log, const std::string& device);

/// The log as messages, one a line.
std::string decode_wire_log(const File& log);

}  // namespace lightbench::drivers
