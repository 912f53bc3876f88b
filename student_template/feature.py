"""Turn labelled text into mean word embeddings.

    python feature.py train.tsv val.tsv test.tsv embeddings.txt out_train out_val out_test

The seven arguments are paths: three raw files and the embeddings to read, then the three
formatted files to write, in the same order as the raw ones. Files are UTF-8 and have no header,
no quoting and no blank line. A file may have a single line, or thousands.

A raw line is a label, 0 or 1, then a tab, then words separated by spaces. There may be no word.

An embedding line is a word and then its D >= 1 values, all separated by tabs. No word has two
lines. D is the same on every line, but differs from one embedding file to another and may be
in the hundreds.

Each raw line gives one formatted line, in the same order: the label, then the D values of the
mean vector of the line's known words, all separated by tabs and written with six decimals. A
word is known if it has an embedding line exactly as written, case and punctuation included. A
repeated word counts each time, and unknown words count neither in the sum nor in the divisor.
A line with no known word gets D zeros.

For example, if "good" has the values 1 and 0 and "film" has 0 and 3, then

    1<TAB>good good old film    gives    1.000000<TAB>0.666667<TAB>1.000000

Output is compared as numbers, not as bytes. A run may take at most 5 CPU seconds.
"""

from __future__ import annotations

import sys

import numpy as np


def main() -> None:
    """Read the files named in sys.argv and write the three formatted files."""
    raise NotImplementedError


if __name__ == "__main__":
    main()
