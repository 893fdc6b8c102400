#include "common/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "common/descriptor.hpp"
#include "common/file_part.hpp"
#include "common/limits.hpp"
#include "common/overwrite.hpp"
#include "common/text.hpp"

namespace lightbench {
namespace {

/// Each reader checks its own limit too. Going by the name spares it a file that it would refuse.
std::uint64_t limit_for(const std::filesystem::path& path) {
    const std::string extension = lowered(path.extension().string());
    if (extension == ".yaml" || extension == ".yml") return limits::yaml_bytes;
    return extension == ".csv" || extension == ".tsv" ? limits::table_bytes : limits::file_bytes;
}

std::string read_from_disk(const std::string& path, const Place& cited_at) {
    std::error_code code;
    const auto size = std::filesystem::file_size(path, code);
    if (code) {
        throw Error(Cause::not_found, "cannot read " + path + ": " + code.message(),
                    cited_at.file.empty() ? "Check the path" : "Paths are relative to the file that names them",
                    cited_at);
    }
    if (const auto limit = limit_for(path); size > limit)
        throw Error(Cause::too_large, path + " is over " + std::to_string(limit >> 20) + " MiB", "Split it", cited_at);
    std::string bytes(size, '\0');
    if (!std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size))) {
        throw os_error(Cause::bad_input, "cannot read " + path, "Check its permissions").at(cited_at);
    }
    return bytes;
}

void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
    const auto fill = [&](const Descriptor& file) {
        for (const std::string_view part : parts) file.write_all(part, path);
    };
    // Renaming would replace a device or a pipe, or the file that /dev/stdout is sent to, rather than write to it.
    const bool is_stream = path.string().starts_with("/dev/") && std::filesystem::is_symlink(path);
    if (is_stream || path.string().starts_with("/proc/") || std::filesystem::is_other(path)) {
        fill(Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC));
        return;
    }
    const std::filesystem::path target = link_target(path);
    const std::string draft = target.string() + ".part" + std::to_string(::getpid());
    try {
        const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
        if (!file) throw os_error(Cause::storage, "cannot write " + path.string(), "Check that its folder exists");
        fill(file);
        if (::rename(draft.c_str(), target.c_str()) != 0)
            throw os_error(Cause::storage, "cannot write " + path.string());
    } catch (const Error&) {
        ::unlink(draft.c_str());
        throw;
    }
}

}  // namespace

struct FileSet::State {
    Contents contents;
    bool on_disk;
    Contents parts;  ///< The names of parts of files, with no bytes.
};

FileSet::FileSet() : state_(std::make_shared<State>(State{{}, true})) {}

FileSet::FileSet(Contents contents, Others others)
    : state_(std::make_shared<State>(State{std::move(contents), others == Others::on_disk})) {}

File FileSet::open(const std::filesystem::path& path, const Place& cited_at) const {
    // Not made lexically normal: after a symbolic link, ".." is not the folder that the name suggests.
    const std::string key = path.string();
    auto found = state_->contents.find(key);
    if (found == state_->contents.end()) {
        if (const std::string whole = whole_file(key); whole != key) {
            open(whole, cited_at);
            return {*this, &*state_->parts.try_emplace(key).first};
        }
        if (!state_->on_disk) throw FileNotSupplied(key, cited_at);
        found = state_->contents.emplace(key, read_from_disk(key, cited_at)).first;
        note_input(key);
    }
    return {*this, &*found};
}

const FileSet::Contents& FileSet::contents() const { return state_->contents; }

File File::from_bytes(const std::string& name, std::string bytes) {
    FileSet::Contents contents;
    contents.emplace(name, std::move(bytes));
    return FileSet(std::move(contents)).open(name);
}

File File::sibling(const std::filesystem::path& relative, const Place& cited_at) const {
    // Files written on Windows part their paths with backslashes.
    std::string name = relative;
    std::ranges::replace(name, '\\', '/');
    return set_.open(std::filesystem::path(path()).parent_path() / name, cited_at);
}

FileNotSupplied::FileNotSupplied(std::string path, Place cited_at)
    : Error(Cause::not_found, "the file " + path + " was not supplied", "Send it with the request",
            std::move(cited_at)),
      path_(std::move(path)) {}

void write_file(const std::filesystem::path& path, std::string_view bytes) { write_file(path, {bytes}); }

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
    refuse_overwriting(path);
    replace_file(path, parts);
}

std::string read_own_file(const std::filesystem::path& path) { return read_from_disk(path, {}); }

void write_own_file(const std::filesystem::path& path, std::string_view bytes) { replace_file(path, {bytes}); }

}  // namespace lightbench
