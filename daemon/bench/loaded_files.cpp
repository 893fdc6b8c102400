#include "daemon/bench/loaded_files.hpp"

#include "common/changed_files.hpp"
#include "daemon/virtual_bench.hpp"

namespace lightbench::daemon {

void require_unchanged_files(const BenchFile& bench) {
    auto path = first_changed(bench.root.source().set());
    if (!path) path = changed_file_of_virtual_bench(bench);
    if (!path) return;
    throw Error(Cause::bad_input, *path + " has changed since the daemon loaded it",
                "Restart the daemon to use it, or put it back as it was");
}

}  // namespace lightbench::daemon
