"""What the program's parser accepts, by its own help."""

import re
import subprocess

from harness import BINARY

# Such as "  -d,     --device, --devices NAME ...", where a name in capitals stands for a value.
OPTION = re.compile(r"^ {2,12}(-[\w-]+(?:, +-[\w-]+)*)( \[?(?!REQUIRED)[A-Z_]+\b)?", re.MULTILINE)


def accepted_by_each_command(*words):
    """Maps such as "tandem db backup" to its flags. "--db=" takes a value, and "--json" none."""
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
