"""What a command changes in its own process, for speed."""

import os
import subprocess
import sys

import pytest

from evalflow.cli.start_up import avoid_slow_sorts

DISABLED = "NPY_DISABLE_CPU_FEATURES"


def settings_on(processor, tmp_path, monkeypatch, **given):
    vendor, family, flags = processor
    listing = tmp_path / "cpuinfo"
    listing.write_text(f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nflags\t\t: sse {flags} fma\n")
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", dict(given))
        avoid_slow_sorts(listing)
        return os.environ


ZEN_3 = "AuthenticAMD", 25, "avx2"
ZEN_4 = "AuthenticAMD", 25, "avx2 avx512f"
ZEN_5 = "AuthenticAMD", 26, "avx2 avx512f"
ICE_LAKE = "GenuineIntel", 6, "avx2 avx512f"


@pytest.mark.parametrize("processor", [ZEN_3, ZEN_5, ICE_LAKE])
def test_other_processors_keep_all_their_instructions(processor, tmp_path, monkeypatch):
    assert settings_on(processor, tmp_path, monkeypatch) == {}


@pytest.mark.parametrize("name", [DISABLED, "NPY_ENABLE_CPU_FEATURES"])
def test_the_users_own_choice_stands(name, tmp_path, monkeypatch):
    assert settings_on(ZEN_4, tmp_path, monkeypatch, **{name: "X86_V3"}) == {name: "X86_V3"}


def test_numpy_starts_quietly_with_the_setting_for_zen_4(tmp_path, monkeypatch):
    settings = settings_on(ZEN_4, tmp_path, monkeypatch)
    assert list(settings) == [DISABLED]
    program = "import numpy; print(numpy.sort([2.0, 1.0]).tolist())"
    ran = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | settings, capture_output=True, text=True, check=True
    )
    assert (ran.stdout, ran.stderr) == ("[1.0, 2.0]\n", "")
