// MATLAB's formats up to -v7. That of -v7.3 is HDF5.
#include <fmt/format.h>
#include <matio.h>
#include <sys/mman.h>
#include <zlib.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <span>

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

std::uint32_t word_at(std::string_view bytes, std::size_t start, bool big_endian) {
    if (start + 4 > bytes.size()) throw damaged("it ends early");
    std::uint32_t word = 0;
    for (std::size_t index = 0; index < 4; ++index)
        word = word << 8 | static_cast<std::uint8_t>(bytes[start + (big_endian ? index : 3 - index)]);
    return word;
}

struct Element {
    std::uint32_t type;
    std::string_view data;
};

std::vector<Element> elements_in(std::string_view bytes, bool big_endian) {
    std::vector<Element> elements;
    while (bytes.size() >= 8) {
        // An element of up to four bytes has its size and its type in one word.
        const std::uint32_t tag = word_at(bytes, 0, big_endian);
        const std::size_t start = tag >> 16 != 0 ? 4 : 8;
        const std::size_t size = start == 4 ? tag >> 16 : word_at(bytes, 4, big_endian);
        if (start == 4 && size > 4) throw damaged("its sizes disagree");
        if (start + size > bytes.size()) throw damaged("it ends early");
        elements.push_back({tag & 0xFFFF, bytes.substr(start, size)});
        const std::size_t end = tag == MAT_T_COMPRESSED ? start + size : (start + size + 7) / 8 * 8;
        bytes.remove_prefix(std::min(end, bytes.size()));
    }
    return elements;
}

/// matio makes up the values that an array lacks, and does not read as far as a checksum.
void check_element(const Element& element, bool big_endian, int depth) {
    constexpr int deepest = 100;
    if (element.type == MAT_T_COMPRESSED && !inflates_whole(element.data)) throw damaged("a checksum fails");
    if (element.type != MAT_T_MATRIX || element.data.empty()) return;
    const std::uint32_t kind = word_at(element.data, 8, big_endian) & 0xFF;
    if (kind > MAT_C_UINT64) return;
    // The flags, the sizes and the name come first.
    const std::vector<Element> parts = elements_in(element.data, big_endian);
    if (parts.size() < 3 || (parts[1].type != MAT_T_INT32 && parts[1].type != MAT_T_UINT32) || depth > deepest)
        throw damaged("an array's header cannot be read");
    double count = 1;
    for (std::size_t start = 0; start < parts[1].data.size(); start += 4)
        count *= word_at(parts[1].data, start, big_endian);
    for (const Element& part : std::span(parts).subspan(3)) {
        const auto item = static_cast<double>(Mat_SizeOf(static_cast<matio_types>(part.type)));
        if (kind >= MAT_C_DOUBLE && count * item != static_cast<double>(part.data.size()))
            throw damaged("its sizes disagree");
        check_element(part, big_endian, depth + 1);
    }
}

void check_variables(std::string_view bytes) {
    constexpr std::size_t header_bytes = 128;
    const bool big_endian = bytes.substr(header_bytes - 2).starts_with("MI");
    for (const Element& element : elements_in(bytes.substr(header_bytes), big_endian))
        check_element(element, big_endian, 0);
}

/// A file of -v4 has no mark, and matio takes as much memory as its fifth word asks for.
bool could_be_version_4(std::string_view bytes) {
    constexpr std::size_t name_length_at = 16;
    return std::min(word_at(bytes, name_length_at, false), word_at(bytes, name_length_at, true)) < bytes.size();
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
    if (!bytes.starts_with("MATLAB") && !could_be_version_4(bytes)) {
        throw Error(Cause::bad_input, "this MAT file is damaged, or is text, as from Octave or 'save -ascii'",
                    "Save it with -v7");
    }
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
