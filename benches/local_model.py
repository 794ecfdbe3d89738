"""Runs a judge and the tool loop against a real model, served by llama.cpp on this machine."""

import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import BENCHES, ROOT, Counterfoil, Words, parser, scratch

HOME = ROOT / "target" / "local-model"
FILES = BENCHES / "local"
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def find_server() -> str | Path:
    if found := shutil.which("llama-server"):
        return found
    installed = HOME / "llama" / "bin" / "llama-server"
    if not installed.exists():
        if not shutil.which("micromamba"):
            sys.exit("install llama.cpp, or micromamba so that this can")
        create: Words = ["micromamba", "create", "--yes", "--prefix", HOME / "llama"]
        subprocess.run([*create, "--channel", "conda-forge", "llama.cpp=*=cpu*"], check=True)
    return installed


def small_model() -> str:
    install: Words = [ROOT / "scripts" / "install", "python", HOME, FILES / "requirements.txt"]
    subprocess.run(install, check=True)
    convert: Words = [HOME / "venv" / "bin" / "python", BENCHES / "smollm.py", MODEL, HOME / MODEL]
    return subprocess.check_output(convert, text=True).strip()


def is_up(address: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"{address}/health").close()
    except OSError:
        return False
    return True


@contextmanager
def serve(gguf: Path | None, threads: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    model: Words = (
        [gguf] if gguf else [small_model(), "--chat-template-file", FILES / "tools.jinja"]
    )
    flags = f"--jinja --host 127.0.0.1 --port {port} -c 4096 -np 1 -t {threads}".split()
    address, log = f"http://127.0.0.1:{port}", HOME / "server.log"
    HOME.mkdir(parents=True, exist_ok=True)
    command: Words = [find_server(), *flags, "--model", *model]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            while not is_up(address):
                if server.poll() is not None:
                    sys.exit(f"llama-server ended; see {log}")
                time.sleep(0.5)
            yield address
        finally:
            server.terminate()


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--gguf", type=Path, help=f"a model of your own (default: {MODEL})")
    flags.add_argument("--threads", type=int, default=-1, help="default: llama.cpp's")
    options = flags.parse_args()
    counterfoil = Counterfoil(options.binary)
    with serve(options.gguf, options.threads) as address, scratch() as store:
        server, examples = f"--var=server={address}", f"--examples={FILES / 'replies.csv'}"
        print(counterfoil.ask("calibrate", FILES / "judge.toml", examples, server), flush=True)
        counterfoil.run(store, [FILES / "stock.toml", server])
        print(counterfoil.ask("report", "--store", store))
        for row in counterfoil.rows(store):
            print(counterfoil.ask("show", str(row["key"]), "--store", store))


if __name__ == "__main__":
    main()
