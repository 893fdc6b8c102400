#include "sim/twin/backend/choice.hpp"

#include "sim/twin/backend/cpu.hpp"

namespace lightbench::twin {

Backend& backend_for(Processor processor) {
    if (processor == Processor::cuda) {
        throw Error(Cause::not_found, "this build has no CUDA back end", "Use the CPU");
    }
    return cpu_backend();
}

}  // namespace lightbench::twin
