#pragma once

#include "calibration/procedure.hpp"

namespace lightbench::calibration {

/// Its context and its rig have to give whole frames, whatever region an earlier record has picked.
extern const Procedure find_procedure;

/// Whether the bench has what `find` needs.
bool can_find(const Optics& optics);

/// Whether `calibrate find` goes on with this procedure, on its way to an aligned bench.
bool follows_find(const Procedure& procedure, const Records& records);

/// The next step after a failure that a misaligned bench can cause. It is the sentence `check`, and then `find`
/// where the bench can run that.
std::string find_or(const Context& context, std::string check);

}  // namespace lightbench::calibration
