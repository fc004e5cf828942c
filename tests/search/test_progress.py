"""The progress bar of a real fit, on a terminal and on a pipe."""

import os
import struct
import sys

import pytest

import kerneltd as ktd
from kerneltd._base.progress import Progress
from streams import walks

termios = pytest.importorskip("termios", reason="needs pseudo-terminals")
fcntl = pytest.importorskip("fcntl")


def terminal():
    reader, writer = os.openpty()
    size = struct.pack("4H", 24, 80, 0, 0)  # a new one has no width to draw in
    fcntl.ioctl(writer, termios.TIOCSWINSZ, size)
    return reader, writer


def output_of_a_fit(channel, delay, monkeypatch):
    reader, writer = channel()
    with open(reader, "rb", buffering=0) as screen, open(writer, "w", encoding="utf-8") as stream:
        with monkeypatch.context() as patch:
            patch.setattr(Progress, "DELAY", delay)
            patch.setattr(sys, "stderr", stream)
            ktd.KernelLSTD(0.9, max_centers=8).fit(walks(100))
        print("END", end="", file=stream, flush=True)
        output = b""
        while not output.endswith(b"END"):
            output += screen.read(4096)
    return output.decode().removesuffix("END")


def test_long_work_shows_a_bar_on_a_terminal(monkeypatch):
    output = output_of_a_fit(terminal, 0, monkeypatch)
    assert "Choosing settings" in output and "1/4" in output


def test_short_work_is_silent_on_a_terminal(monkeypatch):
    assert output_of_a_fit(terminal, float("inf"), monkeypatch) == ""


def test_a_pipe_gets_nothing(monkeypatch):
    assert output_of_a_fit(os.pipe, 0, monkeypatch) == ""


def test_a_notebook_gets_a_bar_though_it_is_no_terminal(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    assert "Choosing settings" in output_of_a_fit(os.pipe, 0, monkeypatch)
