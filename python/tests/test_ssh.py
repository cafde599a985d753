"""The recipes for a remote log, against a real sshd. `scripts/test-recipes` runs them."""

import os
import shlex
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import paced_job
from monitor import LOG, free_port
from paced_job import result, train_to, wait_until

pytestmark = pytest.mark.recipes

TMUX = ["tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket"]
PRESSES = 20
HELP_TITLE = "keys ─"


@pytest.fixture
def ssh(tmp_path):
    """The command that reaches a server of this test's own."""
    key, port = tmp_path / "key", free_port()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    Path("known").write_text(f"[127.0.0.1]:{port} {Path('key.pub').read_text()}")
    Path("/run/sshd").mkdir(exist_ok=True)
    options = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={key}.pub"]
    options += ["StrictModes=no", "PidFile=none", "AuthenticationMethods=publickey"]
    command = ["/usr/sbin/sshd", "-De", "-f/dev/null", f"-h{key}", *(f"-o{o}" for o in options)]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as server:
        wait_until(is_listening)
        yield f"ssh -F none -i {key} -o UserKnownHostsFile={tmp_path}/known -p {port} 127.0.0.1"
        print(screen())
        subprocess.run([*TMUX, "kill-server"], cwd=tmp_path)
        server.terminate()


@pytest.fixture(autouse=True)
def trainer(fresh_folder):
    with subprocess.Popen([sys.executable, paced_job.__file__]) as process:
        try:
            train_to(3)
            yield
        finally:
            process.kill()


def screen():
    return subprocess.run([*TMUX, "capture-pane", "-p"], capture_output=True, text=True).stdout


def open_terminal(command):
    subprocess.run([*TMUX, "new-session", "-d", "-x140", "-y40", command], check=True)
    wait_until(lambda: "ARMED" in screen())


def lost_keys():
    """Opens and closes the help."""
    lost = 0
    for _ in range(PRESSES):
        was_open = HELP_TITLE in screen()
        subprocess.run([*TMUX, "send-keys", "?"], check=True)
        lost += 1
        with suppress(AssertionError):
            wait_until(lambda was=was_open: (HELP_TITLE in screen()) != was, 2)
            lost -= 1
    return lost


def test_the_monitor_on_the_host_takes_every_key_and_stops_the_job(ssh):
    open_terminal(f"{ssh} -t {os.environ['STOPWATCH_BIN']} {LOG.absolute()} --patience 3")
    assert lost_keys() == 0
    train_to(5)
    assert result() == {"last": 5, "best": 2}


def test_a_piped_log_leaves_every_key_to_the_monitor_and_the_stop_goes_back(ssh):
    stop = shlex.quote(f"{ssh} -n touch {LOG.absolute()}.stop")
    monitor = f"{os.environ['STOPWATCH_BIN']} - --patience 3 --on-stop {stop}"
    open_terminal(f"{ssh} -n tail -n +1 -F {LOG.absolute()} | {monitor}")
    assert lost_keys() == 0
    train_to(5)
    assert result() == {"last": 5, "best": 2}
