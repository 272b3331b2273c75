"""The process that runs llama.cpp's server. It lives exactly as long as its stdin is open.

It reads one line of JSON settings from stdin, where other users cannot see the key, and
answers with its address on stdout. It is run as a script and imports nothing of Stepglass.
"""

import json
import os
import sys
from typing import Any

CONTEXT_TOKENS = 8192
# Room for conversations that another one has pushed out. llama.cpp would take 8 GB.
PROMPT_CACHE_MIB = 512
# A closed connection is noticed between batches, so a small one frees the model soon after Stop.
BATCH_TOKENS = 128
LOG_ERRORS_ONLY = 1


def start(path: str, name: str, api_key: str) -> Any:
    import joblib  # type: ignore[import-untyped]
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = path
    params.model_alias = {name}
    params.verbosity = LOG_ERRORS_ONLY

    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [api_key]
    params.ui = False
    params.endpoint_slots = False
    params.cors_origins = ""
    params.cors_credentials = False

    # One slot, so each step finds the one before it in the cache. Other requests queue.
    params.n_parallel = 1
    params.n_ctx = CONTEXT_TOKENS
    params.n_batch = params.n_ubatch = BATCH_TOKENS
    params.cache_ram_mib = PROMPT_CACHE_MIB
    # joblib heeds affinity and container quotas. More threads than cores is many times slower.
    cores = joblib.cpu_count(only_physical_cores=True)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    return xllamacpp.Server(params)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    answer = os.dup(1)
    os.dup2(2, 1)  # Whatever llama.cpp prints belongs in the log.
    server = start(**settings)
    try:
        os.write(answer, f"{server.listening_address}\n".encode())
        sys.stdin.read()
    finally:
        os._exit(0)  # An orderly exit would wait for a reply that nobody is left to read.


if __name__ == "__main__":
    main()
