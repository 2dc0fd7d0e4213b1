from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "TSV": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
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


@pytest.mark.parametrize("extension", ["dta", "xpt", "sas7bdat", "xlsx", "xls", "parquet"])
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
    ],
)
def test_harmless_differences_give_the_same_result(cli, study, expected, write):
    save(write(study))
    assert cli.figures("tmle s.csv") == expected(study)


@pytest.mark.parametrize(
    ("write", "advice", "options"),
    [
        (lambda d: csv(d, sep=";"), "--sep", "--sep ;"),
        (lambda d: csv(d, sep=";", quoting=1), "--sep", "--sep ;"),
        (lambda d: csv(d, sep=";", decimal=","), "--sep", "--sep ; --decimal ,"),
        (lambda d: csv(d, decimal=","), "--decimal", "--decimal ,"),
        (lambda d: csv(d.assign(y=d.y.map("{:,}".format))), "--thousands", "--thousands ,"),
        (lambda d: 'Trial "A\n\n' + csv(d), "--skip-rows", "--skip-rows 2"),
        (lambda d: csv(d) + "Total,5,1,3,1\n", "--skip-footer 1", "--skip-footer 1"),
        (lambda d: csv(d) + f",{d.y.sum():.1f},1,3,1\n", "--skip-footer 1", "--skip-footer 1"),
        (lambda d: csv(d) + "\nSource: registry,,,,\n", "--skip-footer 1", "--skip-footer 1"),
        (lambda d: csv(d) + "(120 rows)\n", "--skip-footer 1", "--skip-footer 1"),
    ],
)
def test_the_option_that_a_message_names_gives_the_clean_result(
    cli, study, expected, write, advice, options
):
    save(write(study))
    assert advice in cli.refusal("tmle s.csv")
    assert cli.figures(f"tmle s.csv {options}") == expected(study)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(cli, study, expected, encoding):
    save(csv(study.assign(town="Orléans")), encoding)
    assert "--encoding" in cli.refusal("tmle s.csv")
    assert cli.figures(f"tmle s.csv --encoding {encoding}") == expected(study)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda d: with_line(csv(d), 2, lambda s: s + ",1"), "line 2 has 6 field(s)"),
        (lambda d: with_line(csv(d), 9, lambda s: s.partition(",")[2]), "line 9 has 4 field(s)"),
        (lambda d: with_line(csv(d), 9, lambda s: s[:-1] + '"1'), "quotation marks from line 9"),
        (lambda d: csv(d).replace("id,", "age,"), "2 columns are named 'age'"),
        (lambda d: csv(d) + csv(d), "line 122"),
        (lambda d: csv(d).replace("\n60,", "\nSubtotal,9,1,9,9\n60,"), "line 61 says 'Subtotal'"),
        (lambda d: csv(d.head(0)), "no rows"),
        (lambda d: "", "empty"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(cli, study, write, words):
    save(write(study))
    assert words in cli.refusal("tmle s.csv")


def test_total_can_be_a_real_category(cli, study, expected):
    save(
        csv(
            study.assign(
                sex=study.sex.map({0: "Total", 1: "Subtotal"}), hip=["Partial"] * 119 + ["Total"]
            )
        )
    )
    assert "line 121 says 'Total'" in cli.refusal("tmle s.csv")
    assert cli.figures("tmle s.csv --not-na Total") == expected(study)


def test_a_workbook_with_several_sheets_needs_one_named(cli, study, target, expected):
    with pd.ExcelWriter("b.xlsx") as book:
        target.to_excel(book, sheet_name="registry", index=False)
        study.to_excel(book, sheet_name="trial", index=False)
    assert "['registry', 'trial']. Name one of them with --sheet" in cli.refusal("tmle b.xlsx")
    assert "--target-sheet" in cli.refusal("transport b.xlsx b.xlsx --sheet trial")
    line = "transport b.xlsx b.xlsx --sheet trial --target-sheet registry"
    assert cli.figures(line) == expected(study, target)


def test_the_target_can_be_read_in_its_own_way_and_keeps_its_last_row(cli, study, target, expected):
    save(csv(study, sep=";", decimal=",") + "Total;;;;\n")
    target.to_csv("t.csv", index=False)
    line = "transport s.csv t.csv --sep ; --decimal , --skip-footer 1"
    assert "--target-sep" in cli.refusal(line)
    assert "--target-decimal" in cli.refusal(f"{line} --target-sep ,")
    assert cli.figures(f"{line} --target-sep , --target-decimal .") == expected(study, target)
