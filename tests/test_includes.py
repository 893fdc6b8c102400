from check_includes import violations


def test_an_include_against_the_table_is_found(tmp_path):
    sources = {
        "sim/twin/a.cpp": '#include "common/units.hpp"\n#include <opencv2/core.hpp>\n',
        "daemon/b.hpp": '#include "sim/bench/optics/hidden.hpp"\n#include "sim/twin/twin.hpp"\n',
        "sim/bench/c.cpp": '#include "drivers/nkt/interbus_codec.hpp"\n#include "drivers/device.hpp"\n',
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [found.split(": ")[0] for found in violations(tmp_path)] == [
        "daemon/b.hpp:1",
        "sim/bench/c.cpp:2",
        "sim/twin/a.cpp:2",
    ]
