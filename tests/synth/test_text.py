import numpy as np

from streamclf.synth.files import BLANK, Format, to_text


def test_numbers_are_written_as_python_writes_them():
    signed = [0, 9, 10, -1, -100, 10**18, 2**63 - 1, 1 - 2**63]
    small = [0, 1, 15, 16, 255, 10**8, 10**9 - 1, 0x0ABCDEF0]
    columns = [np.array(values) for values in (signed, signed, small, small, [BLANK] * 8)]
    formats = [Format.INTEGER, Format.UNSIGNED, Format.HEX, Format.BILLIONTHS, Format.HEX]
    expected = [f"{a};{a % 2**64};{b:08x};{b / 1e9:.9f};\n" for a, b in zip(signed, small, strict=True)]
    assert bytes(to_text(columns, formats, ";")).decode() == "".join(expected)
