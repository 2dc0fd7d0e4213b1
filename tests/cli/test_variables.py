import pytest


def spoil(frame, column, value, rows=(5, 6)):
    frame = frame.astype({column: object})
    frame.loc[list(rows), column] = value
    return frame


@pytest.mark.parametrize("mark", ["", ".", ".a", "NA", "NaN", "#N/A", "NULL"])
def test_the_usual_marks_are_gaps_among_numbers(cli, study, expected, mark):
    spoil(study, "y", mark).to_csv("s.csv")
    assert cli.figures("tmle s.csv") == expected(spoil(study, "y", None))


@pytest.mark.parametrize("mark", ["unknown", "None", "?", "<5"])
def test_other_text_among_numbers_must_be_declared(cli, study, expected, mark):
    spoil(study, "y", mark).to_csv("s.csv")
    assert f"line 7, column 'y': {mark!r} is not a number" in cli.refusal("tmle s.csv")
    assert cli.figures("tmle s.csv --na", mark) == expected(spoil(study, "y", None))


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_a_missing_code_can_apply_to_one_column(cli, study, expected, write):
    path = f"s.{write[3:]}"
    getattr(study.assign(y=study.y.mask(study.id < 3, 0)), write)(path)
    assert cli.figures(f"tmle {path} --na y=0") == expected(spoil(study, "y", None, (0, 1)))


def test_none_is_a_category_and_na_among_words_must_be_declared(cli, study, expected):
    study.assign(sex=study.sex.map({0: "None", 1: "Some"})).to_csv("s.csv")
    assert cli.figures("tmle s.csv") == expected(study)
    study.assign(sex=study.sex.map({0: "EU", 1: "NA"})).to_csv("s.csv")
    assert "--not-na 'NA'" in cli.refusal("tmle s.csv")
    assert cli.figures("tmle s.csv --not-na NA") == expected(study)
    study.assign(sex=(study.id % 3).map({0: "EU", 1: "NA", 2: "SA"})).to_csv("s.csv")
    assert cli.json("tmle s.csv --na NA")["study"]["incomplete"] == 40


def test_a_dot_that_may_separate_thousands_must_be_declared(cli, study, expected):
    study["y"] = study.y.round()
    study.assign(
        y=study.y.map("{:,.0f}".format).str.replace(",", "."),
        age=study.age.astype(str).str.replace(".", ","),
    ).to_csv("s.tsv", sep="\t")
    assert "thousands separator" in cli.refusal("tmle s.tsv", covariates="sex")
    assert cli.figures("tmle s.tsv --decimal , --thousands .") == expected(study)
    assert cli.figures("tmle s.tsv") == expected(study)


def test_a_comma_that_may_separate_thousands_must_be_declared(cli, study, expected):
    study = study.round()
    study.assign(y=study.y.map("{:,.0f}".format), age=study.age.astype(int), town="Ely").to_csv(
        "s.csv"
    )
    assert "thousands separator" in cli.refusal("tmle s.csv", covariates="age,sex,town")
    assert cli.figures("tmle s.csv --thousands ,") == expected(study)
    assert cli.figures("tmle s.csv --decimal ,") == expected(study.assign(y=study.y / 1000))


def test_numbers_and_bands_together_are_categories(cli, study, expected):
    study["sex"] = (study.id % 3).map({0: "0", 1: "1", 2: "2+"})
    study.to_csv("s.csv")
    assert cli.figures("tmle s.csv") == expected(study.astype({"sex": "category"}))


def test_a_sheet_may_mix_numbers_and_text_but_not_errors(cli, study, expected):
    spoil(study, "age", str(study.age[5]).replace(".", ","), [5]).to_excel("s.xlsx")
    assert cli.figures("tmle s.xlsx --decimal ,") == expected(study)
    spoil(study, "age", "#DIV/0!").to_excel("s.xlsx")
    assert "row 7, column 'age': '#ERROR' is a spreadsheet error" in cli.refusal("tmle s.xlsx")


def test_spaces_around_a_label_do_not_count_and_letter_case_is_queried(cli, study, expected):
    named = study.assign(sex=study.sex.map({0: "Female", 1: "Male"}))
    row = [study.sex.idxmax()]
    spoil(named, "sex", " Male\N{NO-BREAK SPACE}", row).to_csv("s.csv")
    assert cli.figures("tmle s.csv") == expected(study)
    for variant in ("male", "Male.", "Ma le", "Male\N{ZERO WIDTH SPACE}", "\uff2dale"):
        spoil(named, "sex", variant, row).to_csv("s.csv")
        assert f"{variant!r} differs from 'Male'" in cli.refusal("tmle s.csv")


def test_a_code_that_has_lost_its_zero_in_some_rows_is_queried(cli, study):
    spoil(study.assign(sex=study.sex.map("{:02}".format)), "sex", "1").to_csv("s.csv")
    assert "'1' differs from '01'" in cli.refusal("tmle s.csv")


def test_a_category_with_one_row_is_pointed_out(cli, study):
    spoil(study.assign(sex=study.sex.map({0: "Female", 1: "Male"})), "sex", "Mael", [5]).to_csv(
        "s.csv"
    )
    assert "single row, ['Mael']" in cli.run("tmle s.csv").stderr


def test_categorical_codes_are_not_a_quantity(cli, study, expected):
    study["sex"] = study.id % 3
    study.to_csv("s.csv")
    categories = expected(study.astype({"sex": "category"}))
    assert cli.figures("tmle s.csv --categorical sex") == categories != cli.figures("tmle s.csv")


@pytest.mark.parametrize("spell", ["9007199254740992{:03}".format, lambda k: "1.1" + "0" * k])
def test_cluster_labels_that_one_float_would_merge_stay_apart(cli, study, spell):
    study.assign(site=(study.id % 30).map(spell)).to_csv("s.csv")
    assert cli.json("tmle s.csv --cluster site")["study"]["clusters"] == 30


def test_gaps_in_a_text_outcome_stay_missing(cli, study, expected):
    study["y"] = (study.id % 3 == 0).astype(float).mask(study.id < 8)
    study.assign(y=study.y.map({0: "alive", 1: "dead"})).to_csv("s.csv")
    assert "--event" in cli.refusal("tmle s.csv")
    assert cli.figures("tmle s.csv --event dead") == expected(study)
    assert "which has 'alive', 'dead'" in cli.refusal("tmle s.csv --event died")


def test_a_third_outcome_value_is_never_counted_as_no_event_unasked(cli, study, expected):
    words = (study.id % 3).map({0: "dead", 1: "alive", 2: "lost"})
    study.assign(y=words).to_csv("s.csv")
    assert "--non-event" in cli.refusal("tmle s.csv --event dead")
    both = cli.figures("tmle s.csv --event dead --non-event alive --non-event lost")
    assert both == expected(study.assign(y=words == "dead"))
    missing = cli.figures("tmle s.csv --event dead --na lost")
    assert missing == expected(study.assign(y=words.map({"dead": 1, "alive": 0})))


@pytest.mark.parametrize("names", [("placebo", "drug"), (2, 1)])
def test_arms_not_coded_from_zero_need_a_control(cli, study, expected, names):
    study.assign(arm=study.arm.map(dict(enumerate(names)))).to_csv("s.csv")
    assert "Name the reference arm with --control" in cli.refusal("tmle s.csv")
    assert cli.figures(f"tmle s.csv --control {names[0]}") == expected(study)


@pytest.mark.parametrize(
    ("column", "value", "options"),
    [
        ("arm", "", ""),
        ("id", "", "--cluster id"),
        ("id", ".", "--weights id"),
        ("id", -1, "--weights id"),
    ],
)
def test_a_row_without_an_arm_cluster_or_weight_is_named(cli, study, column, value, options):
    spoil(study, column, value).to_csv("s.csv")
    assert f"line 7, column {column!r}" in cli.refusal(f"tmle s.csv {options}")
