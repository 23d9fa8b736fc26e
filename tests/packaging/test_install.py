import os
import shutil

import pytest


@pytest.fixture(scope="module")
def from_wheel(install, wheel):
    return install(wheel)


def test_the_wheel_runs_the_main_job(from_wheel, check_main_job):
    check_main_job(from_wheel, kernel="c")


def test_the_sdist_runs_the_main_job(install, sdist, check_main_job):
    check_main_job(install(sdist), kernel="c")


def test_a_git_url_runs_the_main_job(install, repository, check_main_job):
    check_main_job(install(f"git+{repository.as_uri()}"), kernel="c")


@pytest.mark.skipif(os.name == "nt", reason="setuptools does not read CC there")
def test_a_clone_runs_the_main_job_without_a_compiler(install, used_clone, check_main_job):
    command = install(used_clone, env={"CC": "no-such-compiler"})
    check_main_job(command, kernel="python")
    (kernel,) = command.parent.parent.glob("lib/*/site-packages/tfrtool/kernel")
    assert not list(kernel.glob("_native*"))


def test_the_main_job_needs_no_utf_8_locale(from_wheel, check_main_job):
    legacy = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
    check_main_job(from_wheel, kernel="c", env=legacy)


# Sets completion up as the manual says, then calls the registered function as bash does on Tab.
COMPLETE = """
eval "$(_TFRTOOL_COMPLETE=bash_source tfrtool)"
COMP_WORDS=(tfrtool "$@")
COMP_CWORD=$#
[[ $(complete -p tfrtool) =~ -F\\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" tfrtool
echo "${COMPREPLY[@]}"
"""


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@pytest.mark.parametrize(
    ("typed", "offered"), [("insp", "inspect"), ("iterate out.tfrecords --bat", "--batch")]
)
def test_bash_completes_commands_and_flags(from_wheel, call, tmp_path, typed, offered):
    env = {"PATH": f"{from_wheel.parent}{os.pathsep}{os.environ['PATH']}"}
    replies = call("bash", "-c", COMPLETE, "bash", *typed.split(), cwd=tmp_path, env=env)
    assert replies.stdout.split() == [offered]
