"""Which steps leave something wrong, and the step that mends each."""

import re

REMEDIES = {
    r"virtual unplug (\w+)": r"virtual replug \1",
    r"virtual (?:mute|hang) (\w+)": r"virtual heal \1",
    r"virtual \w+ (\w+) chance=.*": r"virtual heal \1",
    r"virtual set (\w+) (jammed|stuck) on": r"virtual set \1 \2 off",
    r"virtual set (\w+) interlock open": r"virtual set \1 interlock closed",
    r"virtual set dmd parked 1": "virtual set dmd parked 0",
    r"virtual set meter incident 1W": "virtual set meter incident 2mW",
    r"edit (\w+) (?!as-it-was).*": r"edit \1 as-it-was",
    r"freeze .*": "thaw",
    r"disk full": "disk roomy",
    r"disk read-only": "disk writable",
}


def remedy_for(step):
    matches = ((re.fullmatch(pattern, step), remedy) for pattern, remedy in REMEDIES.items())
    return next((match.expand(remedy) for match, remedy in matches if match), None)
