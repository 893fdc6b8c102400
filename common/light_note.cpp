#include "common/light_note.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <thread>

#include "common/bench_registry.hpp"
#include "common/error.hpp"
#include "common/process.hpp"

// A note has two locks. Its writer holds a record lock for as long as it lives. A flock is held by whoever is to turn
// the light off, and passes to a guardian with the descriptor.
namespace lightbench {
namespace {

namespace fs = std::filesystem;

/// In the file each ends with a NUL, after the origin. The bench's text follows, and may hold any byte.
constexpr std::array short_fields{&LightNote::Gate::device, &LightNote::Gate::bench_path,
                                  &LightNote::Gate::virtual_folder, &LightNote::Gate::identity,
                                  &LightNote::Gate::endpoint};

struct stat status_of(const Descriptor& file) {
    struct stat status{};
    ::fstat(file.get(), &status);
    return status;
}

/// A copy of a data folder must not turn off the light of the bench that it came from.
std::string origin_of(const Descriptor& file) { return fmt::format("{} {}", host_name(), status_of(file).st_ino); }

void fill(const Descriptor& file, const LightNote::Gate& gate) {
    std::string bytes = origin_of(file) + '\0';
    for (const auto field : short_fields) bytes += gate.*field + '\0';
    file.write_all(bytes + gate.bench_text, "a note of " + gate.device);
}

bool writer_is_present(const Descriptor& file) {
    struct flock lock{.l_type = F_WRLCK};
    return ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

LightNote LightNote::write(const fs::path& data, const Gate& gate) {
    const fs::path path =
        data / "lights" /
        fmt::format("{}-{}", gate.device, std::chrono::system_clock::now().time_since_epoch().count());
    std::error_code ignored;
    fs::create_directory(path.parent_path(), ignored);
    try {
        LightNote note(Descriptor::open(path, O_RDWR | O_CREAT | O_EXCL), gate);
        ::flock(note.file_.get(), LOCK_EX);
        note.writer_present_ = Descriptor::open(path, O_RDONLY);
        struct flock lock{.l_type = F_RDLCK};
        ::fcntl(note.writer_present_.get(), F_OFD_SETLK, &lock);
        fill(note.file_, gate);
        return note;
    } catch (const Error&) {
        fs::remove(path, ignored);
        return in_memory(gate);
    }
}

LightNote LightNote::in_memory(const Gate& gate) {
    LightNote note(Descriptor(::memfd_create("light note", MFD_CLOEXEC)), gate);
    fill(note.file_, gate);
    return note;
}

std::optional<LightNote> LightNote::read(Descriptor file) {
    std::string bytes(status_of(file).st_size, '\0');
    if (::pread(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) return std::nullopt;
    std::string_view rest = bytes;
    const auto next_field = [&] {
        const std::string_view field = rest.substr(0, rest.find('\0'));
        rest.remove_prefix(std::min(field.size() + 1, rest.size()));
        return field;
    };
    if (next_field() != origin_of(file)) return std::nullopt;
    Gate gate;
    for (const auto field : short_fields) gate.*field = next_field();
    gate.bench_text = rest;
    return LightNote(std::move(file), std::move(gate));
}

void LightNote::settle() const {
    if (::ftruncate(file_.get(), 0) != 0) return;
    if (status_of(file_).st_nlink == 0) return;
    std::error_code ignored;
    fs::remove(fs::read_symlink(fmt::format("/proc/self/fd/{}", file_.get()), ignored), ignored);
}

bool LightNote::settled() const { return status_of(file_).st_size == 0; }

std::vector<LightNote> notes_left_in(const fs::path& data) {
    std::vector<LightNote> notes;
    std::error_code absent;
    for (const fs::path& path : fs::directory_iterator(data / "lights", absent)) {
        Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
        if (!file) file = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
        if (!file || writer_is_present(file)) continue;
        if (auto note = LightNote::read(std::move(file))) notes.push_back(std::move(*note));
    }
    return notes;
}

int start_guardian(const fs::path& data, std::span<const LightNote> notes, const Descriptor& line,
                   std::span<const LightNote> movers) {
    std::vector<std::string> arguments{"--guard", "--data", fs::absolute(data)};
    std::map<int, int> descriptors;
    for (const auto& [option, group] : {std::pair("--note", notes), {"--mover", movers}}) {
        for (const LightNote& note : group) {
            arguments.push_back(fmt::format("{}={}", option, note.descriptor()));
            descriptors[note.descriptor()] = note.descriptor();
        }
    }
    const Descriptor nowhere = Descriptor::open("/dev/null", O_RDWR);
    descriptors[STDIN_FILENO] = descriptors[STDOUT_FILENO] = line ? line.get() : nowhere.get();
    if (!line) descriptors[STDERR_FILENO] = nowhere.get();
    return spawn(sibling_program("lightbenchd"), std::move(arguments), descriptors);
}

void guard_notes_left_in(const fs::path& data) {
    std::vector<LightNote> unguarded;
    for (LightNote& note : notes_left_in(data)) {
        const bool can_settle = (::fcntl(note.descriptor(), F_GETFL) & O_ACCMODE) == O_RDWR;
        if (can_settle && !note.settled() && ::flock(note.descriptor(), LOCK_EX | LOCK_NB) == 0)
            unguarded.push_back(std::move(note));
    }
    if (!unguarded.empty()) std::thread(succeeded, start_guardian(data, unguarded, {})).detach();
}

bool await_settling(std::span<const LightNote> notes, Duration limit) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(limit.si());
    while (!std::ranges::all_of(notes, &LightNote::settled)) {
        if (std::chrono::steady_clock::now() >= deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return true;
}

std::string alarm_about(std::span<const LightNote> notes) {
    std::vector<std::string> gates;
    for (const LightNote& note : notes) {
        if (!note.settled()) gates.push_back(note.gate().device + " of " + note.gate().bench_path);
    }
    if (gates.empty()) return {};
    return fmt::format(
        "LIGHT MAY STILL BE ON: an earlier daemon left {} without confirming it off. Reconnect it and run "
        "'lightbench stop', or turn it off by hand and run 'lightbench stop --off-by-hand'",
        fmt::join(gates, ", "));
}

}  // namespace lightbench
