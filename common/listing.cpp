#include "common/listing.hpp"

namespace lightbench {

FileSet with_listings(FileSet::Contents whole) {
    FileSet::Contents listings;
    for (const auto& [path, bytes] : whole) {
        for (auto slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1))
            listings[path.substr(0, slash + 1)] += path.substr(slash + 1) + '\n';
    }
    whole.merge(listings);
    return FileSet(std::move(whole));
}

}  // namespace lightbench
