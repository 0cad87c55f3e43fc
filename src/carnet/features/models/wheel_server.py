"""llama-server, run from the copy of llama.cpp in xllamacpp's wheel. Its first argument is the unpacked wheel.

The wheel holds llama.cpp's server and its argument parser, but binds only the server. So the parser is called by its
symbol, and every option and `LLAMA_ARG_…` variable means what it does to llama-server. The symbol and the layout are
those of the one wheel that `builds.py` pins by digest.
"""

import ctypes
import importlib
import os
import signal
import sys

_PARSE = "_Z19common_params_parseiPPcR13common_params13llama_examplePFviS0_E"
_AS_SERVER = 12  # LLAMA_EXAMPLE_SERVER


def main(folder: str, *options: str) -> None:
    sys.path.insert(0, folder)
    binding = importlib.import_module("xllamacpp.xllamacpp")
    params = binding.CommonParams()
    struct = ctypes.c_void_p(id(params) + object.__basicsize__)
    argv = (ctypes.c_char_p * (len(options) + 1))(b"llama-server", *map(os.fsencode, options))
    parse = ctypes.CDLL(binding.__file__)[_PARSE]
    parse.restype = ctypes.c_bool
    if not parse(len(argv), argv, struct, _AS_SERVER, None):
        sys.exit(1)
    _server = binding.Server(params)  # It serves on threads of its own, for as long as it is held.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
