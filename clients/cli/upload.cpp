#include "clients/cli/upload.hpp"

#include <algorithm>

#include "common/array_file.hpp"
#include "common/encoding.hpp"
#include "common/file_part.hpp"
#include "common/files.hpp"
#include "common/limits.hpp"
#include "common/listing.hpp"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;

void add_file(v1::Source& source, const fs::path& file) {
    if (std::error_code missing; fs::file_size(file, missing) > limits::message_bytes && !missing)
        throw Error(Cause::too_large, file.string() + " is over 256 MiB", "Check that this is the right file");
    (*source.mutable_files())[file.string()] = File::read(file).bytes();
}

/// Those that a data set would take from `folder`, which is `root` or lies below it. Each is added to `listing`.
void add_images(v1::Source& source, const fs::path& root, const fs::path& folder, std::string& listing) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        if (entry.path().filename().string().starts_with('.')) continue;
        if (entry.is_directory()) {
            add_images(source, root, entry, listing);
        } else if (names_an_image(entry)) {
            add_file(source, entry);
            listing += entry.path().lexically_relative(root).string() + '\n';
        }
    }
}

/// A file that was sent, searched for the paths of others.
class Sent {
public:
    Sent(const fs::path& path, std::string text) : folder_(path.parent_path() / ""), text_(std::move(text)) {
        try {
            if (!names_an_image(path)) text_ = decoded_text(text_);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its bytes are searched as they are.
        }
        std::ranges::replace(text_, '\\', '/');
    }

    bool names(const std::string& path) const {
        const std::string name = path.starts_with(folder_) ? path.substr(folder_.size()) : path;
        for (auto at = text_.find(name); !name.empty() && at != std::string::npos; at = text_.find(name, at + 1)) {
            const std::size_t end = at + name.size();
            if (parts_values(at - 1) && (parts_values(text_[end] == '/' ? end + 1 : end) || has_part(name, end)))
                return true;
        }
        return false;
    }

private:
    /// Whether the name, which ends at `end`, is followed by a part of its file.
    bool has_part(const std::string& name, std::size_t end) const {
        std::size_t last = end;
        while (!parts_values(last)) ++last;
        return whole_file(name + text_.substr(end, last - end)) == name;
    }

    /// In YAML or a table. So do both ends of the text.
    bool parts_values(std::size_t place) const {
        return place >= text_.size() ||
               std::string_view(" \t\r\n,;|'\"[]{}").find(text_[place]) != std::string_view::npos;
    }

    std::string folder_;
    std::string text_;
};

Sent that_which_names(const v1::Source& source, const std::string& wanted) {
    for (const auto& [path, bytes] : source.files()) {
        if (Sent sent(path, bytes); sent.names(wanted) && !source.files().contains(wanted)) return sent;
    }
    throw Error(Cause::denied, "the daemon asked for " + wanted + ", which " + source.path() + " does not name",
                "If it does, give that file a name in plain ASCII");
}

void add_wanted(v1::Source& source, const fs::path& wanted) {
    const Sent naming = that_which_names(source, wanted);
    if (wanted.has_relative_path() && fs::is_directory(wanted)) {
        std::string listing;
        add_images(source, wanted, wanted, listing);
        if (!listing.empty() && source.mutable_files()->insert({listing_path(wanted), listing}).second) return;
        throw Error(Cause::bad_input, wanted.string() + " is a folder, and not a data set",
                    "Name a file, or a folder of images");
    }
    add_file(source, wanted);
    // The daemon starts again with each answer, so a table's thousand images go together.
    std::error_code unlisted;
    for (const fs::directory_entry& other : fs::directory_iterator(wanted.parent_path(), unlisted)) {
        const fs::path& path = other.path();
        if (path.extension() == wanted.extension() && other.is_regular_file() && naming.names(path))
            add_file(source, path);
    }
}

}  // namespace

void upload(const fs::path& file, const std::function<void(const v1::Source&)>& call) {
    v1::Source source;
    source.set_path(fs::absolute(file));
    add_file(source, source.path());
    for (;;) {
        try {
            return call(source);
        } catch (const FileNotSupplied& missing) {
            add_wanted(source, missing.path());
        }
    }
}

}  // namespace lightbench::cli
