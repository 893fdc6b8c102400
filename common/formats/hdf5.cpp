// HDF5, which is also what MATLAB saves with -v7.3.
#include <hdf5.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "common/formats/decoded.hpp"

namespace lightbench::formats {
namespace {

/// The library's innermost error, which is nearest to the cause.
Error last_error() {
    std::string cause;
    const H5E_walk2_t keep = [](unsigned, const H5E_error2_t* error, void* text) -> herr_t {
        auto& kept = *static_cast<std::string*>(text);
        if (error->desc != nullptr && (kept.empty() || error->maj_num == H5E_PLINE)) kept = error->desc;
        return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, &cause);
    if (cause.starts_with("required filter"))
        return {Cause::bad_input, "its compression cannot be read: " + cause, "Save it with gzip, or uncompressed"};
    return damaged(cause);
}

void require(herr_t status) {
    if (status < 0) throw last_error();
}

/// Owns an object of the library.
class Handle {
public:
    explicit Handle(hid_t id) : id_(id) {
        if (id < 0) throw last_error();
    }
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() { H5Idec_ref(id_); }

    operator hid_t() const { return id_; }

private:
    hid_t id_;
};

std::vector<std::uint64_t> sizes_of(hid_t set) {
    std::array<hsize_t, H5S_MAX_RANK> sizes{};
    const int rank = H5Sget_simple_extent_dims(Handle(H5Dget_space(set)), sizes.data(), nullptr);
    return {sizes.begin(), sizes.begin() + std::max(rank, 0)};
}

/// h5py and MATLAB store a complex number as a compound of two, with different names.
std::vector<std::string> complex_parts(hid_t type) {
    if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return {};
    for (const auto& [real, imaginary] : {std::pair("r", "i"), {"real", "imag"}}) {
        if (H5Tget_member_index(type, real) >= 0 && H5Tget_member_index(type, imaginary) >= 0) return {real, imaginary};
    }
    return {};
}

bool is_array(hid_t object, std::string_view name) {
    if (H5Iget_type(object) != H5I_DATASET || count_of(sizes_of(object)) < 2) return false;
    // MATLAB's own bookkeeping, its text, and the parts of a sparse matrix.
    const std::string parent = name.find('/') == name.npos ? "/" : "/" + std::string(name.substr(0, name.rfind('/')));
    if (name.starts_with("#refs#") || name.starts_with("#subsystem#") || H5Aexists(object, "MATLAB_empty") > 0 ||
        H5Aexists(object, "MATLAB_object_decode") > 0 ||
        H5Aexists_by_name(object, parent.c_str(), "MATLAB_sparse", H5P_DEFAULT) > 0)
        return false;
    const Handle type(H5Dget_type(object));
    if (H5Aexists(object, "MATLAB_int_decode") > 0 && H5Tget_size(type) > 1) return false;
    const H5T_class_t kind = H5Tget_class(type);
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM || !complex_parts(type).empty();
}

/// Only hard links are followed, since the others can lead to files that were not handed over.
std::vector<std::string> arrays_in(hid_t file) {
    std::vector<std::string> names;
    const H5L_iterate_t add = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
        if (link->type == H5L_TYPE_HARD) static_cast<std::vector<std::string>*>(list)->emplace_back(name);
        return 0;
    };
    require(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add, &names));
    std::erase_if(names, [&](const std::string& name) {
        const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
        const bool is_virtual =
            H5Iget_type(object) == H5I_DATASET && H5Pget_layout(Handle(H5Dget_create_plist(object))) == H5D_VIRTUAL;
        return is_virtual || !is_array(object, name);
    });
    return names;
}

/// The library gives zeros for what was never written, as when a recording stopped before its stack was full.
void require_written(hid_t set) {
    const Handle properties(H5Dget_create_plist(set));
    if (H5Pget_external_count(properties) != 0)
        throw Error(Cause::bad_input, "its values lie in another file", "Save them in the HDF5 file itself");
    bool is_written = H5Dget_storage_size(set) > 0;
    if (is_written && H5Pget_layout(properties) == H5D_CHUNKED) {
        std::vector<std::uint64_t> chunks = sizes_of(set);
        std::array<hsize_t, H5S_MAX_RANK> chunk{};
        require(H5Pget_chunk(properties, H5S_MAX_RANK, chunk.data()));
        for (std::size_t axis = 0; axis < chunks.size(); ++axis)
            chunks[axis] = (chunks[axis] - 1) / std::max<hsize_t>(chunk.at(axis), 1) + 1;
        hsize_t written = 0;
        require(H5Dget_num_chunks(set, Handle(H5Dget_space(set)), &written));
        is_written = static_cast<double>(written) >= count_of(chunks);
    }
    if (!is_written) {
        throw Error(Cause::bad_input, "some of its values were never written",
                    "Save again only the images that were taken, or the whole array if the rest is meant to be blank");
    }
}

}  // namespace

Decoded decode_hdf5(std::string_view bytes, Part& part) {
    // The library tells files in memory apart by their names.
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    require(H5Pset_fapl_core(access, 1 << 20, false));
    require(H5Pset_file_image(access, const_cast<char*>(bytes.data()), bytes.size()));
    // It wants a name that no file has.
    const Handle file(H5Fopen("/dev/null/image", H5F_ACC_RDONLY, access));

    const Handle set(H5Dopen2(file, part.take_array(arrays_in(file)).c_str(), H5P_DEFAULT));
    require_written(set);
    std::vector<std::uint64_t> sizes = sizes_of(set);
    const bool from_matlab = H5Aexists(set, "MATLAB_class") > 0;
    if (from_matlab) std::ranges::reverse(sizes);
    const Layout layout = from_matlab ? matlab_layout(sizes) : numpy_layout(sizes, false);

    const Handle stored(H5Dget_type(set));
    const std::vector<std::string> parts = complex_parts(stored);
    const std::size_t item = sizeof(float) * (parts.empty() ? 1 : 2);
    const Handle wanted(parts.empty() ? H5Tcopy(H5T_NATIVE_FLOAT) : H5Tcreate(H5T_COMPOUND, item));
    for (std::size_t index = 0; index < parts.size(); ++index)
        require(H5Tinsert(wanted, parts[index].c_str(), index * sizeof(float), H5T_NATIVE_FLOAT));
    std::vector<char> values(layout.images * layout.shape.size() * item);
    require(H5Dread(set, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
    Decoded decoded = images_in(layout, {'f', sizeof(float)}, item, values.data(),
                                parts.empty() ? nullptr : values.data() + sizeof(float));
    decoded.notes.integers = parts.empty() && H5Tget_class(stored) != H5T_FLOAT;
    decoded.are_bytes = H5Tget_size(stored) == 1;
    return decoded;
}

}  // namespace lightbench::formats
