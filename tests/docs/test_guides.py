"""Each walkthrough works as it is written, with the real program and real PyTorch."""

import os
import socket
from contextlib import closing

import pytest
from harness import BINARY, ROOT, Site
from manual import code_blocks, name_of
from transcript import Shell, steps_of

WALKTHROUGHS = [page for page in sorted(ROOT.glob("docs/**/*.md")) if code_blocks(page, "console")]


def stand_ins():
    """Maps the port and the cores that the manual names to ones that this test may use."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        real = {"127.0.0.1:7070": f"127.0.0.1:{listener.getsockname()[1]}"}
    cores = sorted(os.sched_getaffinity(0))[-2:]
    return real | {f"--cores {index} ": f"--cores={core} " for index, core in enumerate(cores)}


@pytest.fixture
def shell(tmp_path):
    """Yields a shell in a folder that stands for the checkout."""
    folder = tmp_path / "checkout"
    folder.mkdir()
    (folder / "examples").symlink_to(ROOT / "examples")
    environment = Site(tmp_path, tmp_path / "cache").environment
    environment |= {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    with closing(Shell(folder, environment, tmp_path, stand_ins())) as shell:
        yield shell


@pytest.mark.timed
@pytest.mark.parametrize("page", WALKTHROUGHS, ids=name_of)
def test_a_walkthrough_does_what_it_shows(page, shell):
    steps = [step for block in code_blocks(page, "console") for step in steps_of(block)]
    assert any(step.shown for step in steps)
    if len(os.sched_getaffinity(0)) < 2 and any("--cores 1" in step.command for step in steps):
        pytest.skip("its two workers need a core each")
    for step in steps:
        shell.play(step)


@pytest.mark.parametrize(
    "block",
    [
        "$ false",
        "$ true  # exits with 1",
        "$ echo 2 failed\n1 failed",
        "$ echo passed, but\npassed",
        "$ echo b; echo a\na\nb",
        "$ echo 0123456789; echo 9876543210\nk3v9x2m7q4\nk3v9x2m7q4",
        "$ echo refused &\nlistening",
    ],
)
def test_a_wrong_transcript_is_noticed(block, shell):
    [step] = steps_of(block)
    with pytest.raises(AssertionError):
        shell.play(step)
