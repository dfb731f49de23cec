"""The manual page and the shells' completion, as `cmake --install` leaves them."""

import os
import re
import subprocess

import pexpect
import pytest

STARTS = {
    "bash": "bash --norc --noprofile",
    "zsh": "zsh --no-rcs",
    "fish": "fish --no-config --private",
}
# Each loads the completion, and makes Ctrl-T print the line that is being edited.
SET_UPS = {
    "bash": """. /usr/share/bash-completion/bash_completion
               show() { echo "<<$READLINE_LINE>>"; READLINE_LINE=; }; bind -x '"\\C-t": show'""",
    "zsh": """fpath+=($XDG_DATA_DIRS/zsh/site-functions); autoload compinit; compinit -uD
              show() { echo "<<$BUFFER>>"; BUFFER=; }; zle -N show; bindkey -e '^T' show""",
    "fish": """set -a fish_complete_path $XDG_DATA_DIRS/fish/vendor_completions.d
               bind \\t complete; bind \\ct 'echo "<<"(commandline)">>"; commandline ""'""",
}


@pytest.fixture(scope="module")
def share(build, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("manual")
    subprocess.run(["cmake", "--install", build / "tools/manual", "--prefix", prefix], check=True)
    return prefix / "share"


@pytest.fixture(scope="module")
def options(source):
    """The options of each command, which test_interface.py keeps complete."""
    found = {}
    for line in (source / "tests/cli/interface.txt").read_text().splitlines():
        if line.startswith("zcopy "):
            command, _, option = line.rpartition(" ")
            found.setdefault(command, set()).add(option)
    return found


@pytest.fixture(scope="module")
def page(share):
    command = ["man", "--warnings=w", "--local-file", share / "man/man1/zcopy.1"]
    variables = os.environ | {"LC_ALL": "C.UTF-8", "MANWIDTH": "80"}
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=True)


def test_page_renders_without_warnings(page, zcopy):
    assert page.stderr == ""
    assert f"zcopy {zcopy('--version').stdout.strip()}" in page.stdout
    assert "The values are list, clear, prepare." in page.stdout
    assert "stale-read" in page.stdout


def test_page_has_exactly_each_commands_options(page, options):
    reference = page.stdout.partition("\nOPTIONS\n")[2].partition("\nFINDINGS\n")[0]
    parts = ["zcopy", *re.split(r"^   (zcopy \w+)$", reference, flags=re.M)]
    described = {}
    for command, text in zip(parts[::2], parts[1::2], strict=True):
        headings = re.findall(r"^ {7}(-[\w-]+(?:, -[\w-]+)*)", text, re.M)
        described[command] = {*", ".join(["-h", "--help", *headings]).split(", ")}
    assert described == options


def test_page_has_exactly_the_variables_that_the_library_reads(page, source):
    code = "".join(file.read_text() for file in (source / "src").rglob("*pp"))
    read = set(re.findall(r'(?:getenv|environment)\("(ZCOPY_\w+)"', code))
    assert set(re.findall(r"^ +(ZCOPY_\w+)$", page.stdout, re.M)) == read


def test_exactly_each_commands_options_are_offered(zcopy, options, no_opencl):
    for command, expected in options.items():
        answer = zcopy("--complete", *command.split()[1:], "-", env=no_opencl).stdout
        assert set(re.findall(r"^(\S+)\t", answer, re.M)) - {"--"} == expected


@pytest.fixture(scope="module", params=STARTS)
def press_tab(request, build, share, tmp_path_factory):
    """Types into a real shell on a terminal, presses Tab, and returns what the line has become."""
    home = tmp_path_factory.mktemp("home")
    folder = home / "work"
    (folder / "models").mkdir(parents=True)
    for name in ("kernel.cl", "model.gguf", "two words.npy"):
        (folder / name).touch()
    (home / "some-opencl-program").touch(mode=0o755)
    variables = {
        "PATH": f"{build}/bin:{home}:/usr/bin:/bin",
        "HOME": str(home),
        "TERM": "dumb",
        "XDG_DATA_DIRS": str(share),
    }
    (home / "set-up").write_text(SET_UPS[request.param] + "\necho loaded\n")
    options = {"cwd": folder, "env": variables, "encoding": "utf-8", "dimensions": (24, 200)}
    with pexpect.spawn(STARTS[request.param], timeout=120, **options) as shell:
        shell.sendline("source ~/set-up")
        shell.expect("loaded")

        def press(typed):
            shell.send(typed + "\t\x14")
            shell.expect("<<(.*)>>")
            return shell.match[1].rstrip()

        yield press


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("zcopy pro", "be"),
        ("zcopy --device cpu self", "test"),
        ("zcopy --vers", "ion"),
        ("zcopy check --no-t", "raps"),
        ("zcopy probe --device g", "pu"),
        ("zcopy cache prep", "are"),
        ("zcopy run kernel.cl --integer-images n", "ormalized"),
        ("zcopy run kernel.cl --integer-images=r", "aw"),
        ("zcopy run kernel.cl --placements staged,mi", "rrored"),
        ("zcopy bench --kernel=stencil,conv", "olution"),
        ("zcopy check --skip stale", "-read"),
        ("zcopy run ker", "nel.cl"),
        ("zcopy run --tune ker", "nel.cl"),
        ("zcopy run kernel.cl -i a.npy tw", r"o\ words.npy"),
        ("zcopy check --suppress=ker", "nel.cl"),
        ("zcopy cache --limit 1GiB prepare model.", "gguf"),
        ("zcopy cache list --folder mod", "els/"),
        ("zcopy check -- some-opencl-p", "rogram"),
        ("zcopy advise --html=a.html -- some-opencl-program ker", "nel.cl"),
        ("zcopy check --traps -- zcopy pro", "be"),
        # None of these takes a file, or that option.
        ("zcopy run kernel.cl --kernel ker", ""),
        ("zcopy probe ker", ""),
        ("zcopy probe --tun", ""),
        ("zcopy selftest --resu", ""),
    ],
)
def test_completion(press_tab, typed, added):
    assert press_tab(typed) == typed + added
