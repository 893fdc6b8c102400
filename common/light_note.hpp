#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/descriptor.hpp"
#include "common/units.hpp"

namespace lightbench {

/// A file in DATA/lights which says that a source or shutter may be on, and how to reach it. A daemon writes one for
/// each before any light can come on. It outlives the daemon and its guardian, and is settled by whoever confirms the
/// light off.
class LightNote {
public:
    /// The gate as the daemon loaded it, whatever has become of the bench file since.
    struct Gate {
        std::string device;
        std::string bench_path;
        std::string bench_text;
        std::string virtual_folder;  ///< Empty unless the instrument is emulated.
        std::string identity;        ///< Tells the instrument from others.
        std::string endpoint;        ///< Its address on the network, if it has one.
    };

    /// For a daemon. Where the disk refuses it, the note is kept in memory, which still serves the guardian.
    static LightNote write(const std::filesystem::path& data, const Gate& gate);
    static LightNote in_memory(const Gate& gate);
    /// No value if the note is settled, or is a copy of one that was written elsewhere.
    static std::optional<LightNote> read(Descriptor file);

    const Gate& gate() const { return gate_; }
    int descriptor() const { return file_.get(); }

    /// Every process that has the note open sees this. Deleting the file does not settle it.
    void settle() const;
    bool settled() const;

private:
    LightNote(Descriptor file, Gate gate) : file_(std::move(file)), gate_(std::move(gate)) {}

    Descriptor file_;
    Descriptor writer_present_;
    Gate gate_;
};

/// The notes that daemons which have gone left unsettled.
std::vector<LightNote> notes_left_in(const std::filesystem::path& data);

/// Starts a guardian for `notes`, and returns its process. `line` carries the daemon's heartbeat; without one, the
/// guardian turns the light off at once. The notes of `movers` stand for instruments whose axes it is to halt.
int start_guardian(const std::filesystem::path& data, std::span<const LightNote> notes, const Descriptor& line,
                   std::span<const LightNote> movers = {});

/// Starts a guardian for those of the notes left in `data` that have none.
void guard_notes_left_in(const std::filesystem::path& data);

/// Whether they are all settled within `limit`.
bool await_settling(std::span<const LightNote> notes, Duration limit);

/// What to tell the operator of those that are not settled; empty if all are.
std::string alarm_about(std::span<const LightNote> notes);

}  // namespace lightbench
