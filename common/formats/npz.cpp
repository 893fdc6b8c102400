#include <zip.h>

#include <memory>

#include "common/formats/decoded.hpp"
#include "common/limits.hpp"

namespace lightbench::formats {

Decoded decode_npz(std::string_view bytes, Part& part) {
    constexpr std::string_view extension = ".npy";
    const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> source(
        zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
    const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(source.get(), ZIP_RDONLY, nullptr),
                                                           zip_discard);
    if (!archive) throw damaged("its list of arrays cannot be read");
    zip_source_keep(source.get());  // The archive frees it too.

    std::vector<std::string> arrays;
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
        const char* entry = zip_get_name(archive.get(), index, 0);
        const std::string_view name = entry != nullptr ? entry : "";
        if (name.ends_with(extension)) arrays.emplace_back(name.substr(0, name.size() - extension.size()));
    }
    if (arrays.empty()) throw Error(Cause::bad_input, "this is a ZIP archive with no NumPy array", "Unpack it");
    const std::string name = part.take_array(arrays).append(extension);

    zip_stat_t entry{};
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen(archive.get(), name.c_str(), 0), zip_fclose);
    if (!file || zip_stat(archive.get(), name.c_str(), 0, &entry) != 0) throw damaged(zip_strerror(archive.get()));
    if (entry.size > limits::file_bytes) throw Error(Cause::too_large, name + " is over 2 GiB", "Split it");
    // With room for one byte more, it goes on to the checksum.
    const auto array = std::make_unique_for_overwrite<char[]>(entry.size + 1);
    if (zip_fread(file.get(), array.get(), entry.size + 1) != static_cast<zip_int64_t>(entry.size) ||
        zip_fread(file.get(), array.get() + entry.size, 1) != 0)
        throw damaged(zip_file_strerror(file.get()));
    return decode_npy({array.get(), entry.size});
}

}  // namespace lightbench::formats
