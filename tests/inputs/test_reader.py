import contextlib
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kohlab.errors import InputError
from kohlab.tables import read_matrix, read_table, write_csv
from kohlab.tables.guess import guess_observable

CLEAN = "name,x,y,err\n208Pb,1.5,-0.0015,0.25\nNa,2,1200.5,\nNaN,3.25,7,0.5\n"
EXPECTED = pd.DataFrame(
    {
        "name": ["208Pb", "Na", "NaN"],
        "x": [1.5, 2, 3.25],
        "y": [-0.0015, 1200.5, 7],
        "err": [0.25, np.nan, 0.5],
    }
)
SPACED = CLEAN.replace(",\n", ",NA\n").replace(",", "   ")
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": SPACED,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": SPACED.replace(".", ","),
    "comma and space": CLEAN.replace(",", " , "),
    "savetxt": "# made on Monday evening\n# " + SPACED,
    "savetxt with commas": "# " + CLEAN,
    "comment header, then prose": "# " + SPACED.replace("\n", "\n# taken from the paper\n", 1),
    "keyword in the comment": "# Version 1.0\n# Label " + SPACED,
    "title": "Results of run 12\n\n" + CLEAN,
    "padded title": '"Results, final",,,\n,,,\n' + CLEAN,
    "title of four words": "Results of our experiment\n" + SPACED,
    "settings above": "Temperature,300\nRun,12\n" + CLEAN,
    "units": f"{HEADER}\n,MeV,[s],s\n{BODY}",
    "unusual units": f"{HEADER}\n,furlong,fortnight,fortnight\n{BODY}",
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on data": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "last blank left off": CLEAN.replace(",\n", "\n"),
    "remarks": SPACED.replace("0.25", "0.25  # checked twice") + "# the end\n",
    "remarks after commas": CLEAN.replace("0.25", "0.25 # checked, twice"),
    "ruled": SPACED.replace("\n", "\n----- ---- ---- ----\n", 1),
    "fixed width": "name      x        y   err\n208Pb   1.5  -0.0015  0.25\n"
    "Na        2   1200.5\nNaN    3.25        7   0.5\n",
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "fortran": CLEAN.replace("-0.0015", "-1.5D-03").replace("1200.5", "0.12005d+04"),
    "unicode minus": CLEAN.replace("-0.0015", "−1.5×10⁻³"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    **{f"missing as {m}": CLEAN.replace(",\n", f",{m}\n") for m in ("*", "–", "NA", "nan", "#N/A")},
    **{e: CLEAN.replace("\n", "\r\n").encode(e) for e in ("utf-8-sig", "utf-16", "utf-32")},
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(write, form):
    pd.testing.assert_frame_equal(read_table(write(SAVED[form])).frame, EXPECTED)


def test_binary_formats_and_frames_read_like_text(tmp_path):
    EXPECTED.to_parquet(tmp_path / "a.parquet")
    EXPECTED.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    for source in (tmp_path / "a.parquet", tmp_path / "a.xlsx", EXPECTED.set_index("name")):
        pd.testing.assert_frame_equal(read_table(source).frame, EXPECTED)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [(name, "utf-8") for name in ("θ", "σ_γ", "µ", "é", "Δm²", "°C", "Å")]
    + [(name, "cp1252") for name in ("µ", "é", "m²", "°C", "Å", "Größe")],
)
def test_short_files_keep_their_letters(write, name, encoding):
    for rows in (1, 3, 3000):
        table = read_table(write((f"{name},y\n" + "1.5,-2e-3\n" * rows).encode(encoding)))
        assert table.columns == [name, "y"]


@pytest.mark.parametrize(
    ("cell", "value", "error"),
    [
        ("1.84(8)", 1.84, 0.08),
        ("1.655 (98)", 1.655, 0.098),
        ("102(6)", 102, 6),
        ("12.3(1.5)", 12.3, 1.5),
        ("−1.84(12)e-3", -1.84e-3, 1.2e-4),
        ("1.84 ± 0.08", 1.84, 0.08),
        ("1.84 +/- 0.08", 1.84, 0.08),
        ("(1.84±0.08)e3", 1840, 80),
    ],
)
@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_errors_written_with_the_value(write, cell, value, error, separator):
    text = f"x{separator}y\n1{separator}{cell}\n2{separator}{cell}\n"
    parsed = read_table(write(text)).numbers("y")
    np.testing.assert_allclose([parsed.values[0], parsed.errors[0]], [value, error])


def test_units_come_from_a_row_or_from_the_names(write):
    assert read_table(write("t E\ns MeV\n1 2\n")).units == {"t": "s", "E": "MeV"}
    table = read_table(write("# t [s]  E (MeV)\n1 2\n"))
    assert table.units[table.find("E")] == "MeV"


def test_letter_case_is_forgiven_unless_it_tells_columns_apart(write):
    table = read_table(write("n,N,Energy\n1,2,3\n"))
    assert [table.find(name) for name in ("n", "N", "energy")] == ["n", "N", "Energy"]
    with pytest.raises(InputError, match='no column "n"'):
        read_table(write("N,y\n1,2\n")).find("n", others=["n", "N"])
    with pytest.raises(InputError, match="several columns"):
        read_table(write("x,x,y\n1,2,3\n")).find("x")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,2\n3,4\n", 2),
        ("a,1,2\nb,3,4\n", 2),
        ("x\n1\n2\n", 2),
        ("x,y\n>150,<2\n3,4\n5,6\n", 3),
        ("x,y\n1,oops\n3,4\n5,6\n", 3),
        ("1,2\n3,4\noops,no\n5,6\n7,8\n9,9\n", 6),
        ("1,oops\n3,4\nx,y\n5,6\n7,8\n9,9\n8,8\n", 7),
        ("x,y,z\n1,2,\n3,4,\nx,y,z\n5,6,7\n7,8,9\n9,9,9\n", 6),
        ("x,y\n1,\n2,\nnone,bad\n5,6\n7,8\n9,9\n", 6),
        ("x,y\n#N/A,1\n2,3\n", 2),
        ("name,x,y\na,,\nb,1,2\nc,3,4\n", 3),
        ("nan nan\n1 2\n3 4\n", 3),
        ("name,kind\na,b\nc,d\n", 2),
        ("name,x\nPb 208,82\nSn 132,50\n", 2),
    ],
)
def test_no_row_is_taken_for_a_title(write, text, rows):
    assert len(read_table(write(text))) == rows


def test_a_row_that_starts_like_a_comment_is_reported(write):
    table = read_table(write("name,x\n#1,5\nb,6\n# a remark\n"))
    assert table.notes == ["table.csv, row 2: left out as a comment (#)."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n1,5,2,5\n3,4\n5,6\n", "row 3: more cells"),
        ("x y z\n1 2 3\n1 3\n3 4 5\n5 6 7\n", "row 3: fewer cells"),
        ('x,name\n1,"a\n2,b\n3,c\n', "row 2: a quotation mark"),
        ('x,name\n1,"\n2,b\n3,"\n4,d\n', "row 2: a quotation mark"),
        ("x,y\n", "no rows"),
        ("", "no rows"),
        (b"PK\x03\x04 broken", "xlsx"),
        (b"\x1f\x8b\x08", "cannot be unpacked"),
    ],
)
def test_a_broken_file_is_named_with_its_row(write, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_table(write(content))


def test_a_changed_file_is_read_again_and_an_unchanged_one_is_not(write):
    path = write("x\n1\n")
    assert read_table(path) is read_table(path)
    assert read_table(write("x\n22\n")).frame["x"].tolist() == [22]


def test_matrices_in_every_form(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(4, 3))
    matrix[0] = np.nan
    np.save(tmp_path / "m.npy", matrix)
    np.savetxt(tmp_path / "m.txt", matrix, header="Version 1.0")
    labelled = pd.DataFrame(matrix, index=list("abcd"), columns=list("xyz"))
    labelled.to_csv(tmp_path / "labels.csv", na_rep="NA")
    labelled.reset_index(drop=True).to_csv(tmp_path / "index.csv", na_rep="NA")
    pd.DataFrame(matrix).to_csv(tmp_path / "numbered.csv")
    for source in (*tmp_path.iterdir(), pd.DataFrame(matrix)):
        np.testing.assert_array_equal(read_matrix(source), matrix)


def test_a_pickled_array_is_never_loaded(tmp_path):
    np.save(tmp_path / "m.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(InputError, match="real numbers"):
        read_matrix(tmp_path / "m.npy")


def test_written_text_is_never_a_formula():
    frame = pd.DataFrame({"=a": ["=1+1", " @x", "-2+3", "-2", "a\r=b"], "y": -0.1})
    written = pd.read_csv(io.StringIO(write_csv(frame)), dtype=str)
    assert written["'=a"].tolist() == ["'=1+1", "' @x", "'-2+3", "-2", "a\r=b"]
    assert set(written["y"]) == {"-0.1"}


def test_guesses_for_differently_named_outputs_and_sided_errors():
    observed = pd.DataFrame({"E": [1.0, 2], "sigma": [3.0, 4], "err_lo": 0.1, "err_hi": 0.2})
    simulated = pd.DataFrame({"run": [1, 2], "k": [0.5, 0.7], "e": [1.0, 2], "model": [3.0, 5]})
    guess = guess_observable(read_table(observed), read_table(simulated))
    assert (guess["inputs"], guess["output"], guess["parameters"]) == (["E"], "sigma", ["k"])
    assert guess["error"] == {"low": "err_lo", "high": "err_hi"}
    assert guess["simulation_columns"] == {"sigma": "model"}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    numbers=st.lists(
        st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=8
    ),
    label=st.sampled_from([None, "Na", "208Pb", "θ é", "a, b; c", 'say "x"']),
    separator=st.sampled_from(",;\t "),
    title=st.sampled_from(["", "My data\n", "# note: 1, 2\n", "Run 7, second try\n\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_survives_any_dialect(
    tmp_path_factory, numbers, label, separator, title, line_end, encoding
):
    frame = pd.DataFrame(numbers, columns=["x", "y"])
    if label:
        frame.insert(0, "name", label)
    path = tmp_path_factory.mktemp("dialect") / "table.txt"
    text = title + frame.to_csv(index=False, sep=separator)
    path.write_bytes(text.replace("\n", line_end).encode(encoding))
    pd.testing.assert_frame_equal(read_table(path).frame, frame, check_exact=True)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(write_csv(frame)), dtype=str).astype(frame.dtypes),
        frame,
        check_exact=True,
    )


def test_mangled_files_are_read_or_refused_but_never_crash(write, tmp_path):
    generator = np.random.default_rng(0)
    EXPECTED.to_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", np.eye(3))
    seeds = [form.encode() if isinstance(form, str) else form for form in SAVED.values()]
    seeds += [(tmp_path / name).read_bytes() for name in ("a.parquet", "a.npy")]
    junk = [piece.encode() for piece in [*',;\t \n"#()±.-eD9|', "1e999", "\xa0", "\n\n", ""]]
    read = 0
    for _ in range(600):
        data = bytearray(seeds[generator.integers(len(seeds))])
        for _ in range(generator.integers(1, 8)):
            at = generator.integers(len(data) + 1)
            data[at : at + generator.choice([0, 1, 2, 20])] = junk[generator.integers(len(junk))]
        with contextlib.suppress(InputError):
            table = read_table(write(bytes(data)))
            assert table.frame.shape == (len(table.rows), len(table.columns))
            assert guess_observable(table, table)["output"] in table.columns
            read += 1
    assert read > 100
