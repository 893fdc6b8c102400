#include "clients/cli/examples.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "common/process.hpp"

namespace lightbench::cli {

namespace fs = std::filesystem;

fs::path example_folder(const std::string& name) {
    const fs::path examples = fs::weakly_canonical(sibling_program("../share/lightbench/examples"));
    std::vector<std::string> names;
    for (const fs::path& folder : fs::directory_iterator(examples)) {
        if (fs::exists(folder / "bench.yaml")) names.push_back(folder.filename());
    }
    std::ranges::sort(names);
    if (std::ranges::count(names, name) == 0)
        throw Error(Cause::not_found, "there is no example '" + name + "'", suggest(name, names));
    return examples / name;
}

}  // namespace lightbench::cli
