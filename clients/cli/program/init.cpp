#include <fmt/format.h>

#include <regex>
#include <set>

#include "clients/cli/examples.hpp"
#include "clients/cli/program/command.hpp"
#include "common/files.hpp"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;
using Files = std::map<fs::path, std::string>;

void add_folder(Files& files, const fs::path& from, const fs::path& to) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(from)) {
        if (entry.is_regular_file()) files[to / entry.path().lexically_relative(from)] = File::read(entry).bytes();
    }
}

/// The example, with the designs that it names moved inside it.
Files files_of(const std::string& example) {
    const fs::path folder = example_folder(example);
    Files files;
    add_folder(files, folder, "");
    const std::regex design(R"(\.\./designs/([\w-]+)/)");
    std::set<std::string> designs;
    for (auto& [path, text] : files) {
        if (path.extension() != ".yaml") continue;
        for (std::sregex_iterator match(text.begin(), text.end(), design), end; match != end; ++match)
            designs.insert((*match)[1]);
        text = std::regex_replace(text, design, "designs/$1/");
    }
    for (const std::string& name : designs)
        add_folder(files, folder.parent_path() / "designs" / name, fs::path("designs") / name);
    return files;
}

void init(const std::string& example, const fs::path& folder) {
    const Files files = files_of(example);
    for (const auto& [path, bytes] : files) {
        if (!fs::exists(fs::symlink_status(folder / path))) continue;
        throw Error(Cause::bad_input, (folder / path).string() + " exists, so nothing was written",
                    fmt::format("Name a new folder: lightbench init {} FOLDER", example));
    }
    for (const auto& [path, bytes] : files) {
        fs::create_directories((folder / path).parent_path());
        write_file(folder / path, bytes);
    }
    fmt::print(
        "Wrote the {} example to {}. Its bench is virtual. In that folder, try:\n\n"
        "  lightbench run plan.yaml --bench bench.yaml\n"
        "  lightbench report\n",
        example, fs::weakly_canonical(fs::absolute(folder)).string());
}

}  // namespace

void add_init(const Command& root, Options& /*options*/) {
    const auto example = std::make_shared<std::string>("imager");
    const auto folder = std::make_shared<fs::path>(".");
    root.add("init", "Write a working bench, plans and designs from an example")
        .optional("example", *example, "imager (the default), classifier, metalens, metasystem, slm or spectrum")
        .optional("folder", *folder, "Where to (default: here). No file is overwritten")
        .does([example, folder] { init(*example, *folder); });
}

}  // namespace lightbench::cli
