#include "sim/twin/backend/choice.hpp"

#include <dlfcn.h>

#include "sim/twin/backend/cpu.hpp"

namespace lightbench::twin {
namespace {

/// That of the twin's C library where this code is part of it, since the program is then somebody else's.
std::filesystem::path module_folder() {
    Dl_info own{};
    if (::dladdr(reinterpret_cast<void*>(&module_folder), &own) != 0 &&
        std::string_view(own.dli_fname).ends_with(".so"))
        return std::filesystem::path(own.dli_fname).parent_path();
    return std::filesystem::canonical("/proc/self/exe").parent_path() / "../lib/lightbench";
}

/// The CUDA back end is a module of its own, so that the programs start where there are no CUDA libraries.
/// Gives the reason where it cannot be had.
std::variant<Backend*, std::string> load_cuda() {
    if (!::dlopen("libcuda.so.1", RTLD_LAZY)) return "this machine has no NVIDIA driver";
    const auto path = module_folder() / "cuda.so";
    if (!std::filesystem::exists(path)) return "Lightbench was built without nvcc";
    void* module = ::dlopen(path.c_str(), RTLD_NOW);
    void* entry = module ? ::dlsym(module, "lightbench_cuda_backend") : nullptr;
    if (!entry) return ::dlerror();
    try {
        return reinterpret_cast<Backend* (*)()>(entry)();
    } catch (const std::runtime_error& error) {
        return error.what();
    }
}

}  // namespace

Backend& backend_for(Processor processor) {
    if (processor == Processor::cpu) return cpu_backend();
    static const auto cuda = load_cuda();
    if (const auto* backend = std::get_if<Backend*>(&cuda)) return **backend;
    if (processor == Processor::automatic) return cpu_backend();
    throw Error(Cause::not_found, "CUDA cannot be used: " + std::get<std::string>(cuda),
                "Use the CPU, or build with the CUDA toolkit and run on a machine with a GPU");
}

}  // namespace lightbench::twin
