#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "common/error.hpp"

namespace lightbench {

class File;

/// The files that one bench, plan or design refers to. It remembers what was read, so that a run can keep its own copy
/// and a client can hand a daemon files that the daemon cannot reach. Copies share their contents. Not thread-safe.
class FileSet {
public:
    using Contents = std::map<std::string, std::string>;

    /// Reads from disk.
    FileSet();
    /// What becomes of a file that is not among the contents: a missing one is a `FileNotSupplied`.
    enum class Others { missing, on_disk };
    /// Offers `contents`, by path.
    explicit FileSet(Contents contents, Others others = Others::missing);

    /// `cited_at` is the place that named the file.
    File open(const std::filesystem::path& path, const Place& cited_at = {}) const;
    const Contents& contents() const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// A file that has been read whole.
class File {
public:
    /// From disk, in a set of its own.
    static File read(const std::filesystem::path& path) { return FileSet().open(path); }
    /// Bytes that came from elsewhere, with a name for messages.
    static File from_bytes(const std::string& name, std::string bytes);

    const std::string& path() const { return entry_->first; }
    std::string_view bytes() const { return entry_->second; }
    const FileSet& set() const { return set_; }
    /// A file that this one names, relative to it.
    File sibling(const std::filesystem::path& relative, const Place& cited_at = {}) const;

private:
    friend class FileSet;
    File(FileSet set, const FileSet::Contents::value_type* entry) : set_(std::move(set)), entry_(entry) {}

    FileSet set_;
    const FileSet::Contents::value_type* entry_;
};

class FileNotSupplied : public Error {
public:
    FileNotSupplied(std::string path, Place cited_at);
    const std::string& path() const { return path_; }

private:
    std::string path_;
};

/// Replaces `path` in one step, so that a failure leaves the old file whole.
void write_file(const std::filesystem::path& path, std::string_view bytes);
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace lightbench
