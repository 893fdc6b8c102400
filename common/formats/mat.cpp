// MATLAB's formats up to -v7. That of -v7.3 is HDF5.
#include <fmt/format.h>
#include <matio.h>
#include <sys/mman.h>
#include <zlib.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "common/descriptor.hpp"
#include "common/formats/decoded.hpp"
#include "common/text.hpp"

namespace lightbench::formats {
namespace {

using Variable = std::unique_ptr<matvar_t, void (*)(matvar_t*)>;

/// matio logs some damage, and goes on.
thread_local std::string complaint;

void keep_complaint(int level, char* text) {
    if (level <= MATIO_LOG_LEVEL_WARNING && complaint.empty()) complaint = trimmed(text);
}

bool inflates_whole(std::string_view bytes) {
    z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data())),
                    .avail_in = static_cast<uInt>(bytes.size())};
    std::vector<Bytef> discarded(1 << 16);
    int status = inflateInit(&stream);
    while (status == Z_OK) {
        stream.next_out = discarded.data();
        stream.avail_out = discarded.size();
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

/// matio makes up the end of a variable that was cut short, and does not read as far as a checksum.
void check_variables(std::string_view bytes) {
    constexpr std::size_t header_bytes = 128;
    const bool big_endian = bytes.substr(header_bytes - 2).starts_with("MI");
    const auto take_word = [&] {
        std::uint32_t word = 0;
        for (int index = 0; index < 4; ++index)
            word = word << 8 | static_cast<std::uint8_t>(bytes[big_endian ? index : 3 - index]);
        bytes.remove_prefix(4);
        return word;
    };
    for (bytes.remove_prefix(header_bytes); bytes.size() >= 8;) {
        const std::uint32_t type = take_word();
        const std::uint32_t size = take_word();
        if (size > bytes.size()) throw damaged("it ends early");
        if (type == MAT_T_COMPRESSED && !inflates_whole(bytes.substr(0, size))) throw damaged("a checksum fails");
        bytes.remove_prefix(size);
    }
}

std::optional<NumberType> type_of(const matvar_t& variable) {
    static const std::map<matio_classes, char> kinds{
        {MAT_C_DOUBLE, 'f'}, {MAT_C_SINGLE, 'f'}, {MAT_C_INT8, 'i'},   {MAT_C_INT16, 'i'},  {MAT_C_INT32, 'i'},
        {MAT_C_INT64, 'i'},  {MAT_C_UINT8, 'u'},  {MAT_C_UINT16, 'u'}, {MAT_C_UINT32, 'u'}, {MAT_C_UINT64, 'u'}};
    const auto kind = kinds.find(variable.class_type);
    if (kind == kinds.end()) return std::nullopt;
    return NumberType{kind->second, Mat_SizeOfClass(variable.class_type)};
}

std::vector<std::uint64_t> sizes_of(const matvar_t& variable) {
    if (variable.dims == nullptr) return {};
    return {variable.dims, variable.dims + variable.rank};
}

/// By name, with the fields of a structure as "name/field".
void find_arrays(matvar_t* variable, const std::string& name, std::map<std::string, matvar_t*>& arrays) {
    if (variable == nullptr) return;
    const double count = count_of(sizes_of(*variable));
    if (type_of(*variable) && count > 1) arrays[name] = variable;
    if (variable->class_type != MAT_C_STRUCT || count != 1) return;
    for (unsigned field = 0; field < Mat_VarGetNumberOfFields(variable); ++field) {
        if (const char* field_name = Mat_VarGetStructFieldnames(variable)[field])
            find_arrays(Mat_VarGetStructFieldByIndex(variable, field, 0), name + "/" + field_name, arrays);
    }
}

}  // namespace

Decoded decode_mat(std::string_view bytes, Part& part) {
    static std::once_flag logging;
    std::call_once(logging, [] { Mat_LogInitFunc("lightbench", keep_complaint); });
    complaint.clear();
    // matio opens only what has a path.
    const Descriptor copy(::memfd_create("mat", MFD_CLOEXEC));
    copy.write_all(bytes, "a copy in memory");
    const std::unique_ptr<mat_t, int (*)(mat_t*)> file(
        Mat_Open(fmt::format("/proc/self/fd/{}", copy.get()).c_str(), MAT_ACC_RDONLY), Mat_Close);
    if (!file) throw damaged("its header cannot be read");
    if (Mat_GetVersion(file.get()) == MAT_FT_MAT5) check_variables(bytes);

    std::vector<Variable> variables;
    std::map<std::string, matvar_t*> arrays;
    while (matvar_t* variable = Mat_VarReadNextInfo(file.get())) {
        variables.emplace_back(variable, Mat_VarFree);
        // The one with no name holds MATLAB's own objects.
        if (variable->name != nullptr && *variable->name != '\0') find_arrays(variable, variable->name, arrays);
    }
    if (arrays.empty() && !complaint.empty()) throw damaged(complaint);
    std::vector<std::string> names;
    names.reserve(arrays.size());
    for (const auto& [name, variable] : arrays) names.push_back(name);
    const std::string name = part.take_array(names);
    const Layout layout = matlab_layout(sizes_of(*arrays.at(name)));

    complaint.clear();
    const std::string outermost = name.substr(0, name.find('/'));
    const Variable read(Mat_VarRead(file.get(), outermost.c_str()), Mat_VarFree);
    arrays.clear();
    find_arrays(read.get(), outermost, arrays);
    if (!complaint.empty() || !arrays.contains(name) || arrays[name]->data == nullptr)
        throw damaged(complaint.empty() ? "it ends early" : complaint);
    const matvar_t& array = *arrays[name];
    const NumberType type = type_of(array).value();
    if (array.nbytes != layout.images * layout.shape.size() * type.bytes) throw damaged("its sizes disagree");
    const auto parts = array.isComplex != 0 ? *static_cast<const mat_complex_split_t*>(array.data)
                                            : mat_complex_split_t{array.data, nullptr};
    return images_in(layout, type, type.bytes, static_cast<const char*>(parts.Re), static_cast<const char*>(parts.Im));
}

}  // namespace lightbench::formats
