"""Lists the commands and flags that tandem accepts, by parsing its --help."""

import re
import subprocess

from harness import BINARY

# Matches a line such as "  -d,     --device, --devices NAME ...". NAME stands for a value.
OPTION = re.compile(r"^ {2,12}(-[\w-]+(?:, +-[\w-]+)*)( \[?(?!REQUIRED)[A-Z_]+\b)?", re.MULTILINE)


def accepted_by_each_command(*words):
    """Maps each command, such as "tandem db backup", to its flags. "--db=" takes a value."""
    printed = subprocess.check_output([BINARY, *words, "--help"], text=True)
    options, _, commands = printed.partition("\nExamples:")[0].partition("\nSUBCOMMANDS:")
    flags = set()
    for names, value in OPTION.findall(options):
        endings = ["", "="] if "[" in value else ["=" if value else ""]
        flags |= {name.strip() + ending for name in names.split(",") for ending in endings}
    accepted = {" ".join(["tandem", *words]): sorted(flags)}
    for command in re.findall(r"^  (\w[\w-]*)", commands, re.MULTILINE):
        accepted |= accepted_by_each_command(*words, command)
    return accepted
