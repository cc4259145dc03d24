"""imagecodecs as a pydicom decoding plug-in: it reads JPEG, for which pydicom's usual plug-in is under the GPL."""

import imagecodecs
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner
from pydicom.uid import UID, JPEG2000TransferSyntaxes, JPEGLSTransferSyntaxes, JPEGTransferSyntaxes

NAME = "imagecodecs"
MARKED_SYNTAXES = [*JPEGTransferSyntaxes, *JPEGLSTransferSyntaxes, *JPEG2000TransferSyntaxes]
DECODER_DEPENDENCIES = dict.fromkeys(JPEGTransferSyntaxes, (NAME,))


def is_available(syntax: UID) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode_frame(src: bytes, runner: DecodeRunner) -> bytes:
    return imagecodecs.jpeg8_decode(src).astype(f"<u{runner.bits_allocated // 8}").tobytes()


def plugin_for(syntax: UID, samples: int) -> str:
    """The plug-in to ask for; the empty name leaves the choice to pydicom."""
    return NAME if is_available(syntax) and samples == 1 else ""


for _syntax in DECODER_DEPENDENCIES:
    get_decoder(_syntax).add_plugin(NAME, (__name__, "decode_frame"))
