#!/usr/bin/env python3
"""Checks e2e/cases/cmdline against the TuneD source tree that TUNED names. --write rewrites it.

Only TuneD's loader and the option handling of its bootloader plugin run, so the host is not tuned.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

sys.dont_write_bytecode = True
sys.path.insert(0, os.environ.get("TUNED") or sys.exit("set TUNED to a TuneD source tree"))

from tuned import profiles
from tuned.plugins.plugin_bootloader import BootloaderPlugin
from tuned.profiles.variables import Variables
from tuned.utils.commands import commands

CASES = Path(__file__).resolve().parent.parent / "cases/cmdline"


def cmdline(case: dict[str, Any]) -> str:
    """The kernel arguments that TuneD makes of a case's profiles."""
    files = {"/sys/devices/system/cpu/online": case.get("online_cpus")}

    def read_file(_: commands, path: str, **_options: object) -> str:
        return str(files.get(path) or sys.exit(f"TuneD reads {path}, which the case lacks"))

    with tempfile.TemporaryDirectory() as folder, patch.object(commands, "read_file", read_file):
        for name, text in case["profiles"].items():
            Path(folder, name).mkdir()
            Path(folder, name, "tuned.conf").write_bytes(text.encode())
        variables = Variables()
        locator = profiles.Locator([folder])
        loader = profiles.Loader(locator, profiles.Factory(), profiles.Merger(), None, variables)
        # The plugin's constructor insists on a host with GRUB.
        plugin = object.__new__(BootloaderPlugin)
        plugin._variables, plugin._cmd, plugin._cmdline_val = variables, commands(), ""
        for unit in loader.load(case["active"]).units.values():
            if unit.type == "bootloader" and unit.enabled:
                value = plugin._get_effective_options(unit.options)["cmdline"]
                # TuneD expands every option before it hands it to the plugin.
                plugin._cmdline(True, variables.expand(value), False, False, None)
        return str(plugin._cmdline_val)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    write = parser.parse_args().write
    logging.disable(logging.WARNING)
    paths = sorted(CASES.glob("*.json"))
    differences = 0
    for path in paths:
        case = json.loads(path.read_text())
        found = cmdline(case)
        if found != case.get("cmdline"):
            differences += 1
            print(f"{path.name}\n  recorded: {case.get('cmdline')!r}\n  TuneD:    {found!r}")
            if write:
                text = json.dumps(case | {"cmdline": found}, indent=2, ensure_ascii=False)
                path.write_text(text + "\n")
    print(f"{differences} of {len(paths)} cases {'rewritten' if write else 'differ'}")
    return int(differences > 0 and not write)


if __name__ == "__main__":
    sys.exit(main())
