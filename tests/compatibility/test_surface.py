import re

import tfrtool
from tests.compatibility import surface
from tests.support import ROOT


def test_nothing_released_is_gone_and_all_that_is_new_is_recorded():
    current, recorded = surface.current(), surface.recorded()
    assert sorted(recorded - current) == [], "programs depend on these: put them back"
    assert sorted(current - recorded) == [], "run python -m tests.compatibility.surface"


def test_type_checkers_see_the_same_names():
    stub = (ROOT / "tfrtool/__init__.pyi").read_text()
    assert sorted(re.findall(r" as (\w+)", stub)) == tfrtool.__all__
