#pragma once

#include "common/light_note.hpp"
#include "daemon/bench/bench.hpp"
#include "daemon/loop.hpp"

// Between a bench's instruments and the light notes that stand for them.
namespace lightbench::daemon {

/// Of a connected instrument. Its port is part of it only where it has no serial number, since ports change names.
std::string identity_of(const Instrument& instrument);

/// A device of a bench file, with no identity: whatever answers on its port will do.
LightNote::Gate gate_in_file(const std::string& device, const yaml::Node& options,
                             const std::filesystem::path& virtual_folder);

/// A note for each instrument that gates the bench's light, but for ideal ones, which end with the daemon.
std::vector<LightNote> write_notes(const Bench& bench, const std::filesystem::path& data);

/// A note for each instrument that has axes. They are kept in memory, since a move ends by itself.
std::vector<LightNote> notes_of_movers(const Bench& bench);

/// Turns off the instruments of `notes` that are also on this bench, and settles the notes of those that confirm it.
void settle_own_instruments(const Loop& loop, const Instruments& instruments, std::span<const LightNote> notes);

/// Likewise for the notes that any of this user's data folders has of these instruments, at the same network address.
/// A guardian of such a note would otherwise put out light that this daemon is using.
void settle_instruments_taken_over(const Loop& loop, const Instruments& instruments);

}  // namespace lightbench::daemon
