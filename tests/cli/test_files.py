import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from sktransport.cli.roles import Roles

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "TSV": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "CSV.GZ": lambda frame, path: frame.to_csv(path, index=False),
    "dat": lambda frame, path: frame.to_csv(path, sep=" ", index=False),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "dta": lambda frame, path: frame.astype({"age": "float32"}).to_stata(path),
    "xpt": lambda frame, path: pyreadstat.write_xport(frame, path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": lambda frame, path: frame.set_index("age").to_parquet(path),
}


def save(text, encoding="utf-8"):
    Path("s.csv").write_bytes(text.encode(encoding))


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def with_line(text, number, change):
    lines = text.split("\n")
    lines[number - 1] = change(lines[number - 1])
    return "\n".join(lines)


@pytest.mark.parametrize("extension", WRITERS)
def test_every_format_gives_the_same_result(cli, study, expected, extension):
    study.loc[[3, 9], "y"] = None
    WRITERS[extension](study, f"s.{extension}")
    assert cli.figures(f"tmle s.{extension}") == expected(study)


@pytest.mark.parametrize("extension", ["dta", "sav", "xpt", "sas7bdat", "xlsx", "xls", "parquet"])
def test_a_file_that_is_not_what_its_extension_says_is_refused(cli, study, extension):
    study.to_csv(f"s.{extension}")
    assert f"cannot be read as a .{extension} file" in cli.refusal(f"tmle s.{extension}")


@pytest.mark.parametrize(
    "write",
    [
        lambda d: "\ufeff" + csv(d.iloc[:, 1:], quoting=1),
        lambda d: csv(d).replace("\n", "\r\n"),
        lambda d: csv(d).replace("\n", "\r"),
        lambda d: "\n\n" + csv(d).replace("\n7,", "\n\n,,,,\n  \n7,") + ",,,,\n\n",
        lambda d: csv(d).replace(",", " , "),
        lambda d: csv(d).replace("\n", ",,\n"),
        lambda d: csv(d.assign(note='said "a,b"\nand left')),
        lambda d: csv(pd.concat([d, d.id], axis=1)),
        lambda d: csv(d.assign(arm=d.arm == 1, sex=d.sex.map({0: "FALSE", 1: "TRUE"}))),
        lambda d: csv(d, sep=";", quoting=1),
        lambda d: csv(d, sep="|"),
        lambda d: csv(d.astype(float), float_format="%.2f"),
        lambda d: csv(d, sep=";", decimal=","),
        lambda d: csv(d, decimal=","),
        lambda d: csv(d.assign(y=d.y.map("{:,}".format))),
        lambda d: csv(d.assign(y=d.y.map("{:_}".format)), sep=";").translate({46: ",", 95: "."}),
        lambda d: csv(d.assign(y=d.y.map("{:_}".format)), sep=";").translate({46: ",", 95: "\xa0"}),
        lambda d: csv(d.assign(note="a, b"), quoting=1).replace('","', '", "'),
        lambda d: d.to_string(index=False),
        lambda d: d.assign(town="Le Mans").to_string(index=False, col_space=10),
        lambda d: 'Trial "A\n"Age, y\n\n' + csv(d),
        lambda d: "sep=;\n" + csv(d, sep=";"),
        lambda d: csv(d.rename(columns=str.upper)),
        lambda d: csv(d.assign(AGE=0)),
        lambda d: csv(d.rename(columns={"id": "Patient\nnumber"})),
        lambda d: csv(d.assign(grade=["good"] * 119 + ["average"])),
        lambda d: csv(d) + "\nSource: registry,,,,\n",
        lambda d: csv(d.assign(note=["x" * 200_000] + [""] * 119)),
        lambda d: csv(d.assign(age=d.age.map("{:+.3E}".format))),
        lambda d: d.rename(str).to_csv(quoting=2),
        lambda d: d.rename(str).to_csv(quoting=2, index_label=False),
        lambda d: d.rename(str).to_csv(quoting=2, index_label=False, sep=" "),
        lambda d: d.to_csv(index_label=False, sep="\t"),
    ],
)
def test_harmless_differences_give_the_same_result(cli, study, expected, write):
    save(write(study))
    assert cli.figures("tmle s.csv") == expected(study)


@pytest.mark.parametrize(
    ("write", "advice", "options"),
    [
        (lambda d: csv(d) + "Total,5,,3,1\n", "line 122, column 'arm'", "--skip-footer 1"),
        (lambda d: csv(d) + "Total,5,60,3,1\n", "line 122, column 'arm'", "--skip-footer 1"),
        (lambda d: csv(d) + "(120 rows)\n\n", "--skip-footer", "--skip-footer 1"),
        (lambda d: "y,arm,age,sex\n" + csv(d), "line 2 has 5", "--skip-rows 1"),
    ],
)
def test_the_option_that_a_message_names_gives_the_clean_result(
    cli, study, expected, write, advice, options
):
    save(write(study))
    assert advice in cli.refusal("tmle s.csv")
    assert cli.figures(f"tmle s.csv {options}") == expected(study)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_an_encoding_that_the_file_does_not_state_must_be_named(cli, study, expected, encoding):
    save(csv(study.assign(sex=study.sex.map({0: "Mâle", 1: "Mêle"}))), encoding)
    assert "--encoding" in cli.refusal("tmle s.csv")
    assert cli.figures(f"tmle s.csv --encoding {encoding}") == expected(study)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_accent_in_an_unused_column_needs_no_option(cli, study, expected, encoding):
    save(csv(study.assign(città="Orléans")) + " \n", encoding)
    assert cli.figures("tmle s.csv") == expected(study)


@pytest.mark.parametrize("name", ["t.csv", "t.dta", "t.sav"])
def test_a_file_that_states_its_encoding_keeps_it(cli, study, target, expected, name):
    first, second = (d.assign(sex=d.sex.map({0: "Bâle", 1: "Zürich"})) for d in (study, target))
    save(csv(first), "cp1252")
    second.to_csv("t.csv", encoding="utf-8-sig")
    second.to_stata("t.dta", version=118)
    pyreadstat.write_sav(second, "t.sav")
    assert cli.figures(f"transport s.csv {name} --encoding cp1252") == expected(study, target)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda d: with_line(csv(d), 2, lambda s: s + ",1"), "line 2 has 6 field(s)"),
        (lambda d: with_line(csv(d), 9, lambda s: s.partition(",")[2]), "line 9 has 4 field(s)"),
        (lambda d: with_line(csv(d), 9, lambda s: s[:-1] + '"1'), "quotation marks from line 9"),
        (lambda d: csv(d).replace("id,", "age,"), "2 columns are named 'age'"),
        (lambda d: csv(d) + csv(d), "line 122"),
        (lambda d: csv(d).replace("\n60,", "\nSubtotal,9,,9,9\n60,"), "line 61, column 'arm'"),
        (lambda d: csv(d) + "Second wave\n" + csv(d), "line 122 has 1"),
        (lambda d: csv(d.assign(note="a\nb")) + "1,2\n", "line 242 has 2"),
        (lambda d: csv(d.assign(note="a")).replace("a\n9,", '"a\n9,'), "marks from line 9"),
        (lambda d: csv(d, quoting=1).replace("\n", ",\n").replace(",\n", "\n", 1), "line 2 has 6"),
        (lambda d: csv(d.assign(town="Le_Mans"), sep=" ").replace("_", " "), "line 2 has 7"),
        (
            lambda d: csv(d.assign(n="a")).replace("a\n9,", '"\n9,').replace("a\n10,", '"\n10,'),
            "marks from line 9",
        ),
        (lambda d: csv(d.head(0)), "no rows"),
        (lambda d: "", "empty"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(cli, study, write, words):
    save(write(study))
    assert words in cli.refusal("tmle s.csv")


@pytest.mark.parametrize("name", ["s.csv", "t.csv"])
def test_a_row_of_sums_is_never_a_person(cli, study, target, name):
    save(csv(study))
    target.to_csv("t.csv", index=False)
    frame = pd.read_csv(name)
    pd.concat([frame, frame.sum().to_frame().T.assign(arm=1)]).fillna(0).to_csv(name)
    assert "--keep-far-values" in cli.refusal("transport s.csv t.csv")


def test_the_sheet_is_the_one_that_has_the_columns(cli, study, target, expected):
    with pd.ExcelWriter("b.xlsx") as book:
        target.to_excel(book, sheet_name="registry", index=False)
        study.to_excel(book, sheet_name="trial", index=False, startrow=2)
        book.sheets["trial"]["A1"] = "Cohort extract"
    assert cli.figures("tmle b.xlsx") == expected(study)
    assert "['registry', 'trial']" in cli.refusal("transport b.xlsx b.xlsx")
    assert "--target-sheet" in cli.refusal("transport b.xlsx b.xlsx --sheet trial")
    assert cli.figures("transport b.xlsx b.xlsx --target-sheet registry") == expected(study, target)


def test_each_file_is_read_in_its_own_way(cli, study, target, expected):
    save(csv(study, sep=";", decimal=",") + "Total;9;;;\n")
    target.to_csv("t.csv", index=False)
    assert cli.figures("transport s.csv t.csv --skip-footer 1") == expected(study, target)
    line = "transport s.csv t.csv --sep ; --decimal , --skip-footer 1"
    assert "--target-sep" in cli.refusal(line)
    assert "--target-decimal" in cli.refusal(f"{line} --target-sep ,")
    assert cli.figures(f"{line} --target-sep , --target-decimal .") == expected(study, target)


def test_a_single_column_may_have_decimal_commas(cli, study, target, expected):
    save(csv(study))
    target.age.to_csv("t.csv", index=False, sep=";", decimal=",")
    found = cli.figures("transport s.csv t.csv", covariates="age")
    assert found == expected(study, target[["age"]], ["age"])


def test_a_name_with_a_comma_is_quoted(cli, study, expected):
    save(csv(study.rename(columns={"age": "Age, years"})))
    assert cli.figures("tmle s.csv", covariates='"Age, years",sex') == expected(study)


@pytest.mark.parametrize("extension", ["csv", "dta", "sav", "xpt", "xlsx", "parquet"])
def test_text_codes_are_categories(cli, study, expected, extension):
    study["sex"] = (study.id % 3).map(("{:02}" if extension == "csv" else "{}").format)
    WRITERS[extension](study, f"s.{extension}")
    assert cli.figures(f"tmle s.{extension}") == expected(study.astype({"sex": "category"}))


@pytest.mark.parametrize("extension", ["parquet", "dta", "sav"])
def test_a_declared_category_of_numbers_is_a_category(cli, study, expected, extension):
    study["sex"] = study.id % 3
    coded = study.astype({"sex": "category"})
    coded.to_parquet("s.parquet")
    study.to_stata("s.dta", value_labels={"sex": {0: "north", 1: "east", 2: "west"}})
    pyreadstat.write_sav(study, "s.sav", variable_measure={"sex": "nominal"})
    assert cli.figures(f"tmle s.{extension}") == expected(coded)
    assert cli.figures(f"tmle s.{extension} --ignore-labels") == expected(study)


@pytest.mark.parametrize("extension", ["xlsx", "xpt"])
def test_many_numbers_stored_as_text_are_not_guessed(cli, study, expected, extension):
    WRITERS[extension](study.astype({"age": str, "y": str}), f"s.{extension}")
    assert "stored as text" in cli.refusal(f"tmle s.{extension}")
    assert cli.figures(f"tmle s.{extension} --decimal .") == expected(study)


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet", "sav", "xpt"])
@pytest.mark.parametrize(
    "make", [lambda k: datetime.time(k, 30), lambda k: datetime.date(2020, k, 1)]
)
def test_dates_and_times_are_refused_only_when_used(cli, study, expected, extension, make):
    WRITERS[extension](study.assign(seen=(1 + study.id % 3).map(make)), f"s.{extension}")
    assert cli.figures(f"tmle s.{extension}") == expected(study)
    assert "time" in cli.refusal(f"tmle s.{extension}", covariates="age,seen")


def test_an_impossible_date_matters_only_when_used(cli, study, expected):
    pyreadstat.write_dta(study.assign(seen=20200101.0), "s.dta", variable_format={"seen": "%td"})
    assert cli.figures("tmle s.dta") == expected(study)
    assert "'seen' holds dates" in cli.refusal("tmle s.dta", covariates="age,seen")


def test_a_merged_cell_holds_for_its_rows_but_not_across_columns(cli, study, expected):
    study = study.sort_values("sex")
    study.set_index(["sex", "id"]).to_excel("s.xlsx")
    assert cli.figures("tmle s.xlsx") == expected(study)
    book = openpyxl.load_workbook("s.xlsx")
    book.active.merge_cells("B9:C9")
    book.save("s.xlsx")
    assert "row 9, column 'y': '#MERGED' is merged" in cli.refusal("tmle s.xlsx")


def test_a_sheet_that_shows_leading_zeros_has_codes(cli, study, expected):
    study["sex"] = study.id % 3
    with pd.ExcelWriter("s.xlsx", engine="openpyxl") as book:
        study.to_excel(book, index=False)
        for cell in book.sheets["Sheet1"]["E"][2:]:
            cell.number_format = "00"
    assert cli.figures("tmle s.xlsx") == expected(study.astype({"sex": "category"}))


@pytest.mark.parametrize(("name", "form"), [("dta", "%02.0f"), ("sav", "N2"), ("xport", "Z2.")])
def test_a_format_that_shows_leading_zeros_declares_codes(cli, study, expected, name, form):
    study["sex"], path = study.id % 3, f"s.{name.replace('xport', 'xpt')}"
    getattr(pyreadstat, f"write_{name}")(study, path, variable_format={"sex": form})
    assert cli.figures(f"tmle {path}") == expected(study.astype({"sex": "category"}))


@pytest.mark.parametrize("cell", [[1, 2], {"dose": 1}])
def test_a_nested_column_is_refused_only_when_used(cli, study, expected, cell):
    study.assign(drugs=[cell] * 120).to_parquet("s.parquet")
    assert cli.figures("tmle s.parquet") == expected(study)
    assert "'drugs' holds lists" in cli.refusal("tmle s.parquet", covariates="age,drugs")


@pytest.mark.parametrize("covariates", [("x",), ("x", "site")])
@pytest.mark.parametrize("na", ["?", "x=?"])
@pytest.mark.parametrize("marks", [",.", ".,", "'.", "\N{NARROW NO-BREAK SPACE},"])
def test_a_long_file_may_have_grouped_digits_and_its_own_gaps(covariates, na, marks):
    x = np.random.default_rng(0).normal(0, 1e6, 3000)
    texts = pd.Series(x).map("{:,}".format).str.translate(str.maketrans(",.", marks))
    x[[7, 2500]], texts[[7, 2500]] = np.nan, "?"
    text = csv(pd.DataFrame({"x": texts, "site": "a"}), sep=";")
    save(with_line(text, 2000, lambda line: "  \n;\n" + line))
    roles = Roles("y", None, covariates)
    (X,) = roles.read_covariates(roles.open(Path("s.csv"), target=True, na=[na])[0])
    np.testing.assert_array_equal(X.x, x)
    assert X.index[-1] == 3003


@pytest.mark.parametrize("late", ["1.234", "1,234"])
def test_a_doubtful_number_far_down_a_column_of_integers_is_not_guessed(cli, study, late):
    long = pd.concat([study.round().astype(int)] * 10).assign(y=[*range(1199), late])
    save(csv(long, sep=";"))
    assert f"line 1201, column 'y': {late!r} could have" in cli.refusal("tmle s.csv")


def test_a_note_of_many_lines_in_a_large_file_is_one_cell():
    frame = pd.DataFrame({"x": np.arange(60_000) / 8, "note": "1.5,seen again\n" * 10})
    save(csv(frame))
    file, _ = Roles("y", None, ("x",)).open(Path("s.csv"), target=True)
    np.testing.assert_array_equal(file.frame.x.astype(float), frame.x)


def test_a_formula_needs_a_stored_value_only_where_it_is_used(cli, study, expected):
    study.astype({"id": object}).assign(id="=1+1").to_excel("s.xlsx", index=False)
    assert cli.figures("tmle s.xlsx") == expected(study)
    study.assign(y=study.y.astype(object).mask(study.id == 4, "=T(0)")).to_excel("s.xlsx")
    assert "row 5, column 'y': '#FORMULA' is a formula" in cli.refusal("tmle s.xlsx")
    with zipfile.ZipFile("s.xlsx") as old, zipfile.ZipFile("blank.xlsx", "w") as new:
        for name in old.namelist():  # as Excel stores a formula that gives empty text
            new.writestr(name, old.read(name).replace(b'<c r="C5">', b'<c r="C5" t="str">'))
    assert cli.figures("tmle blank.xlsx") == expected(study.assign(y=study.y.mask(study.id == 4)))


def test_a_sas_transport_file_with_two_data_sets_is_refused(cli, study):
    pyreadstat.write_xport(study, "s.xpt", file_format_version=5)
    one = Path("s.xpt").read_bytes()
    Path("s.xpt").write_bytes(one + one[240:])
    assert "several data sets" in cli.refusal("tmle s.xpt")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("covariates", [("x",), ("x", "site")])
@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}, {"decimal": ","}])
def test_a_long_file_is_read_as_a_short_one_is(dialect, covariates, end):
    x = np.random.default_rng(0).normal(size=5000)
    x[[7, 4000]] = np.nan
    text = csv(pd.DataFrame({"x": x, "site": "a"}), na_rep="NA", **dialect)
    save(with_line(text, 3000, lambda line: "\n" + line).replace("\n", end))
    roles = Roles("y", None, covariates)
    (X,) = roles.read_covariates(roles.open(Path("s.csv"), target=True)[0])
    np.testing.assert_array_equal(X.x, x)
    assert X.index[-1] == 5002
