"""Builds and runs programs as a user of the installed package would."""

import os
import subprocess


def call(*command, env=None, cwd=None):
    result = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cmake(source, binary, *options, env=None):
    call("cmake", "-G", "Ninja", "-S", source, "-B", binary, *options)
    call("cmake", "--build", binary, env=env)


def compile_with_pkg_config(prefix, program, output, package="zcopy"):
    search = {"PKG_CONFIG_PATH": str(next(prefix.rglob("zcopy.pc")).parent)}
    flags = call("pkg-config", "--cflags", "--libs", package, env=search).split()
    library_dir = call("pkg-config", "--variable=libdir", "zcopy", env=search).strip()
    call(
        "cc" if program.suffix == ".c" else "c++",
        program,
        "-o",
        output,
        *flags,
        f"-Wl,-rpath,{library_dir}",
    )
    return output
